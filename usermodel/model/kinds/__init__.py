"""The kinds of distribution. A new kind is one file and one entry here."""

from usermodel.model.kinds.discrete import Discrete
from usermodel.model.kinds.gaussian import Gaussian, LogNormal
from usermodel.model.kinds.kind import Kind, LeafKind
from usermodel.model.kinds.poisson import Poisson
from usermodel.model.kinds.words import Words

LEAF_KINDS: dict[str, LeafKind] = {
    "gaussian": Gaussian(),
    "lognormal": LogNormal(),
    "poisson": Poisson(),
    "words": Words(),
}
KINDS: dict[str, Kind] = {"discrete": Discrete(), **LEAF_KINDS}
