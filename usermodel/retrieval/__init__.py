"""Image retrieval that models its user."""

from usermodel.retrieval.collection import Collection
from usermodel.retrieval.guided import GuidedSearch

__all__ = ["Collection", "GuidedSearch"]
