"""The kinds of distribution. A new kind is one file and one entry here."""

from usermodel.model.kinds.discrete import Discrete
from usermodel.model.kinds.gaussian import Gaussian, LogNormal
from usermodel.model.kinds.kind import Kind, LeafKind
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.kinds.poisson import Poisson
from usermodel.model.kinds.words import Words
from usermodel.model.value_types import Bins, FadingCounts, Numbers, ValueType, Vectors

KINDS: dict[str, Kind] = {
    "discrete": Discrete(),
    "gaussian": Gaussian(),
    "lognormal": LogNormal(),
    "poisson": Poisson(),
    "words": Words(),
}

# The kinds that only inputs have. They are types of value, with no distribution.
INPUT_KINDS: dict[str, ValueType] = {
    "number": Numbers(),
    "vector": Vectors(),
    "recent": FadingCounts(),
}


def value_type_of(kind: str, binned: bool) -> ValueType:
    """What the values are of a variable with this `kind`, and with or without `bins`."""
    return Bins() if binned else INPUT_KINDS.get(kind) or KINDS[kind].value_type


def numeric_kind(kind: str) -> Numeric:
    """The kind of a variable whose values are numbers."""
    found = KINDS[kind]
    assert isinstance(found, Numeric)
    return found


def leaf_kind(kind: str) -> LeafKind:
    """The kind of a variable that has no states."""
    found = KINDS[kind]
    assert isinstance(found, LeafKind)
    return found
