"""Recommendations from known, inferred or changing context."""

from usermodel.recommend.bandit import Bandit
from usermodel.recommend.evaluation import evaluate
from usermodel.recommend.latent import latent_contexts, next_items
from usermodel.recommend.methods import METHODS
from usermodel.recommend.preferences import PreferenceTransfer
from usermodel.recommend.recommender import Recommender

__all__ = [
    "METHODS",
    "Bandit",
    "PreferenceTransfer",
    "Recommender",
    "evaluate",
    "latent_contexts",
    "next_items",
]
