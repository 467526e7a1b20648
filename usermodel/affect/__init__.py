"""Recognisers of affect and arousal that adapt to a new context from a few labels."""

from usermodel.affect.join import join
from usermodel.affect.model import AffectModel

__all__ = ["AffectModel", "join"]
