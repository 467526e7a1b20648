"""The keys of the network file and the types of their values."""

import codecs
import os
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from usermodel.errors import NetworkError, quote, suggest
from usermodel.model.duration import read_duration
from usermodel.model.frozen import FrozenDict
from usermodel.model.limits import MAX_DIMENSIONS, MAX_PARENTS, MAX_STATES

FORMAT = 1
NO_COLUMN = NO_ENCODER = "none"


def _name(value: Any) -> str:
    if not isinstance(value, str | int | float | np.generic | None):
        raise ValueError("expected a name, not a list or mapping.")
    if not str(value).strip():
        raise ValueError("a name cannot be empty.")
    str(value).encode()  # half of a surrogate pair is no text, and raises a ValueError
    return str(value)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _list(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [value] if isinstance(value, str) else value


def _fixed(value: Any) -> Any:
    whole = {"true": ["all"], "false": []}
    return whole.get(value.lower(), [value]) if isinstance(value, str) else _list(value)


def _duration_or_auto(value: Any) -> Any:
    return value if isinstance(value, str) and value == "auto" else read_duration(value)


def _delimiter(value: Any) -> str:
    text = "\t" if value in ("tab", "\\t") else str(value)
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError("expected one character, such as ; or tab.")
    return text


def _encoding(value: Any) -> str:
    try:
        "a".encode(str(value))
    except LookupError:
        raise ValueError(f"{quote(value)} is not an encoding. Try utf-8 or cp1250.") from None
    name = codecs.lookup(str(value)).name
    return "utf_8" if name.startswith("utf-8") else name


Name = Annotated[str, BeforeValidator(_name)]
Parents = Annotated[tuple[Name, ...], BeforeValidator(_list), Field(max_length=MAX_PARENTS)]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_list)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Amount = Annotated[Finite, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=MAX_STATES)]
Auto = Literal["auto"]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def _says_none(value: Any) -> bool:
    return str(value).lower() in (NO_COLUMN, "null", "false", "~")


_OrNone = BeforeValidator(lambda value: NO_COLUMN if _says_none(value) else value)


class VariableKeys(Keys):
    role: Literal["goal", "profile", "context", "affect", "action", "cue", "input"]
    kind: Name = "discrete"
    states: Count | Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_STATES)] = ()
    parents: Parents = ()
    table: Any = None
    lasts: Literal["event", "session", "user"] = "event"
    per: Name | None = None
    previous: Parents = ()
    transition: Any = None
    keep: Annotated[Amount, Field(le=1)] | Auto = 1.0
    half_life: Annotated[float | Auto, BeforeValidator(_duration_or_auto)] = np.inf
    steps_on: NameList = ()
    weight: Annotated[Amount, Field(le=1000)] | Auto | None = None
    auto: tuple[Literal["keep", "half_life", "weight"], ...] = ()
    otherwise: Name | None = None
    missing: Name | None = None
    bins: (
        Annotated[Count, Field(ge=2)] | Annotated[tuple[Finite, ...], Field(min_length=1)] | None
    ) = None
    calibrate: Literal["user"] | None = None
    bias: Any = None
    range: tuple[float, float] | None = None
    column: Name | Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    derive: Literal["hour", "weekday", "gap", "wait", "time"] | dict[str, Any] | None = None
    known: Literal["afterwards"] | None = None
    strength: Annotated[Amount, Field(le=1e15)] | None = None
    fixed: Annotated[
        tuple[str, ...],  # the kind names its parameters, so validation checks them
        BeforeValidator(lambda value: _fixed(str(value) if isinstance(value, bool) else value)),
    ] = ()
    describe: Any = None
    encoder: Annotated[Name, _OrNone, BeforeValidator(_path_as_text)] | None = None
    meaning: Any = None
    split: Literal["script", "runs"] | None = None
    vocabulary: NameList = ()
    provisional: Annotated[int, Field(ge=0)] = 0
    users: Annotated[int, Field(ge=0)] = 0
    lineage: Name | None = None
    counts: dict[Literal["table", "transition", "forgetting", "events", "information"], Any] = (
        Field(default_factory=dict)
    )
    effects: Any = None
    coefficients: Any = None
    shrinkage: dict[Name, Annotated[Finite, Field(gt=0, le=1e100)]] = Field(default_factory=dict)
    sd: Annotated[Finite, Field(ge=1e-50, le=1e101)] | None = None
    mixture: Any = None
    gates: NameList = ()
    pairs: dict[str, Any] = Field(default_factory=dict)
    shares: Any = None
    forest: Any = None
    dimensions: Annotated[int, Field(ge=1, le=MAX_DIMENSIONS)] | None = None
    centre: tuple[Annotated[Finite, Field(ge=-1e100, le=1e100)], ...] = ()
    spread: tuple[Annotated[Finite, Field(ge=1e-100)], ...] = ()


class MeaningKeys(Keys):
    keywords: NameList = ()
    keyword_scores: Any = None
    base: Any = None
    anchors: Any = None
    scales: Any = None
    slopes: Any = None
    intercepts: Any = None
    probe: Any = None
    events: Annotated[Amount, Field(le=1e100)] = 0.0
    described: str = ""
    revision: Annotated[str, Field(pattern="^[0-9a-f]{40}$")] | None = None


class LogKeys(Keys):
    """Which columns hold the user, session, time and event id, and how a file is written.

    A user, session or time of `NO_COLUMN` says that the log has none, whatever its columns.
    """

    model_config = ConfigDict(frozen=True)

    user: Annotated[Name | Annotated[tuple[Name, ...], Field(min_length=1)], _OrNone] = "user"
    session: Annotated[Name, _OrNone] = "session"
    time: Annotated[Name, _OrNone] = "time"
    id: Annotated[Name | None, BeforeValidator(lambda id: None if _says_none(id) else id)] = None
    order: Literal["oldest-first", "newest-first"] | None = None
    unit: Literal["s", "ms", "us", "ns", "days"] | None = None
    timezone: Name = "UTC"
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: Annotated[str, BeforeValidator(_delimiter)] | None = None
    encoding: Annotated[str, BeforeValidator(_encoding)] | None = None
    sheet: Name | None = None

    @property
    def users(self) -> tuple[str, ...]:
        """The user's column, and then those to fall back on where it is empty."""
        return (self.user,) if isinstance(self.user, str) else self.user


class OptionKeys(Keys):
    utility: Any
    cost: Amount = 0.0


class DecisionKeys(Keys):
    parents: Parents = ()
    options: Annotated[dict[Name, Any], Field(min_length=1)]


class TrainingKeys(Keys):
    events: Annotated[int, Field(ge=0)]
    curve: tuple[float, ...]
    converged: bool
    restarts: Count = 1
    unlabelled: NameList = ()
    agreement: dict[Name, Amount] = Field(default_factory=dict)
    collapsed: NameList = ()
    log_likelihood: Finite | None = None
    digest: Annotated[int, Field(ge=0)] | None = None


Weight = Annotated[Finite, Field(ge=-1000, le=1000)]
Measure = Literal["log_loss", "error", "macro_f1"] | tuple[tuple[Amount, ...], ...]


class Pool(Keys):
    """How an affect model's general network weighs its experts, before and after adapting.

    `scores` are the leaves that trees or a classifier feed. `offsets` are the biases that go with
    the other leaves, and with those. `general` has a weight for each of these two, and `adapted`
    one for each expert; both end with a bias for each state. `shares` are the states' usual ones,
    and `length` the periods in a whole recording. `scale` is about what one period is worth.
    `bunched` is as `adapted`, for labels that come from only a part of a recording.
    `measure` is what evolution minimises; a table has the costs by true and predicted state.
    """

    model_config = ConfigDict(frozen=True)

    scores: NameList
    offsets: tuple[tuple[Weight, ...], ...]
    shares: tuple[Annotated[Finite, Field(ge=1e-100, le=1)], ...]
    length: Annotated[Finite, Field(ge=1)]
    general: tuple[Weight, ...] = ()
    adapted: tuple[Weight, ...] = ()
    bunched: tuple[Weight, ...] = ()
    scale: Annotated[Amount, Field(le=1000)] = 1.0
    measure: Measure = "log_loss"

    def suits(self, states: int) -> bool:
        """Whether it has the numbers for a target of so many states."""
        rows = [*self.offsets, self.shares]
        costs = [] if isinstance(self.measure, str) else [self.measure, *self.measure]
        sizes = len(self.offsets), len(self.general) - states, len(self.adapted) - states
        alike = len(self.bunched) in (0, len(self.adapted))
        return sizes == (2, 2, 7) and alike and all(len(each) == states for each in (*rows, *costs))


class Recipe(Keys):
    """The constants by which `adapt` treats a network.

    A tuned leaf keeps the share `trust` of its old log-likelihood. The rest comes from the new
    log's counts, over a prior worth `strength` events a row, raised to `power` (by default the
    leaf's weight). `shares` are the states' expected shares of time in any context. A `pool` takes
    the place of all this where every leaf is tuned. `fill` has the label's `keep`, and a power on
    the cues' evidence, for when some labels are evidence too.
    """

    model_config = ConfigDict(frozen=True)

    trust: Annotated[Amount, Field(le=1)] = 0.0
    power: Annotated[Amount, Field(le=1000)] | None = None
    strength: Annotated[Finite, Field(gt=0)] = 20.0
    shares: tuple[Amount, ...] | None = None
    pool: Pool | None = None
    fill: tuple[Annotated[Amount, Field(gt=0, le=1)], Annotated[Amount, Field(le=100)]] | None = (
        None
    )

    def spent(self) -> "Recipe":
        """The recipe of a network whose tables are no longer those that the pool describes."""
        return Recipe(**self.model_dump(exclude={"pool"}, exclude_defaults=True))


class Adaptation(Keys):
    """How `adapt` went.

    `chosen` is the method, or for "auto" the candidate that was kept: "general" means that adapting
    did worse. `held_out` is each candidate's error on labels that it had not seen, and `progress`
    is the evolution's best loss in each generation.
    """

    model_config = ConfigDict(frozen=True)

    method: Name
    chosen: Name
    labels: Annotated[int, Field(ge=0)]
    held_out: Annotated[dict[Name, Amount], AfterValidator(FrozenDict)] = Field(
        default_factory=FrozenDict
    )
    progress: tuple[Finite, ...] = ()

    @property
    def kept_general(self) -> bool:
        return self.chosen == "general"

    def __str__(self) -> str:
        errors = ", ".join(f"{name} {error:.0%}" for name, error in self.held_out.items())
        outcome = f"Adapted with {self.labels:,} labels ({self.chosen})."
        if self.kept_general:
            outcome = f"Kept the general model: adapting did worse on the {self.labels:,} labels."
        return outcome + f" Held-out error: {errors}." * bool(errors)


class NetworkKeys(Keys):
    format: Annotated[int, Field(ge=1)] = FORMAT
    name: Name = "network"
    description: str = ""
    variables: Annotated[dict[Name, Any], Field(min_length=1)]
    target: Name | None = None
    approximate: Any = False
    session_gap: Annotated[float, BeforeValidator(read_duration)] = np.inf
    decisions: Annotated[dict[Name, Any], AfterValidator(FrozenDict)] = Field(
        default_factory=FrozenDict
    )
    log: Any = None
    training: Any = None
    recipe: Any = None
    adaptation: Any = None


Model = TypeVar("Model", bound=Keys)


def read_keys(model: type[Model], data: Any, where: str) -> Model:
    """Check one mapping of the file against its keys. A key set to None counts as absent."""
    if not hasattr(data, "items"):
        raise NetworkError(f"{where}: expected a mapping of keys, not {quote(data)}.")
    given = {
        str(key): value
        for key, value in data.items()
        if value is not None or key not in model.model_fields
    }
    for key in given:
        if key not in model.model_fields:
            raise NetworkError(
                f"{where}: unknown key {quote(key)}. {suggest(key, model.model_fields)}"
            )
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise NetworkError(f"{where}: {_explain(error)}") from None


def _explain(error: ValidationError) -> str:
    problems = error.errors(include_url=False)
    key = problems[0]["loc"][0]
    if problems[0]["type"] == "missing" and len(problems[0]["loc"]) == 1:
        hint = ": goal, profile, context, affect, action, cue or input" if key == "role" else ""
        return f"the key {quote(key)} is missing. Add it{hint}."
    # A key with several forms fails once for each; the deepest failure is the form that was meant.
    depth = max(len(problem["loc"]) for problem in problems if problem["loc"][0] == key)
    meant = [p for p in problems if p["loc"][0] == key and len(p["loc"]) == depth]
    if meant[0]["type"] == "value_error":
        return f"{key}: {meant[0]['ctx']['error']}"
    forms = dict.fromkeys(
        p["msg"].removeprefix("Input should be ").replace("tuple", "list").replace("Tuple", "it")
        for p in meant
    )
    return f"{key} cannot be {quote(meant[0]['input'])}. Expected: {'; or '.join(forms)}."
