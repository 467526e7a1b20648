"""Exchange with pgmpy, hmmlearn, and the file formats of Bayesian networks."""

from usermodel.interop.formats import export, from_file
from usermodel.interop.with_hmmlearn import from_hmmlearn, to_hmmlearn
from usermodel.interop.with_pgmpy import from_pgmpy, to_pgmpy

__all__ = ["export", "from_file", "from_hmmlearn", "from_pgmpy", "to_hmmlearn", "to_pgmpy"]
