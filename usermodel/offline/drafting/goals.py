"""The two forms of a draft for a goal: as the cause of its cues, or as an effect of inputs."""

from collections.abc import Mapping, Sequence

from usermodel.offline.drafting.column_use import Appraiser, ColumnUse
from usermodel.offline.drafting.text import Namer, as_yaml, column_lines, key_lines

_CLUSTERS = 4
_MOST_HELD = 500  # joint states of the steady columns, which a tracker may have to sum over
_FEW_LABELS, _MANY_LABELS = 200, 2000  # events
_TARGET = "target: goal  # fit makes its choices for this variable"
_CHANGING = ("    lasts: session", "    previous: [goal]  # it can change from event to event")


def goal_lines(
    labels: str | None,
    uses: Mapping[str, ColumnUse],
    action: str | None,
    appraiser: Appraiser,
    lasting: bool,
) -> list[str]:
    """The draft's `target` and `variables`. A goal that is not `lasting` is new at each event.

    Effects are the more accurate, but they learn nothing from unlabelled events and do not add up
    the words of a session. So they need labels at all stages of a session.
    """
    memory = _CHANGING * lasting
    if labels is None:
        remark = "no column names the goal, so fit finds clusters"
        goal = ["  goal:", "    role: goal", f"    states: {_CLUSTERS}  # {remark}"]
        return ["variables:", *_with_cues(goal, uses, action, memory)]
    remark = "its states come from the log; labels may be missing"
    goal = ["  goal:", "    role: goal"]
    goal += [f"    column: {as_yaml(labels)}  # {remark}"] * (labels != "goal")
    if amounts := appraiser.amounts(labels):
        goal += key_lines(amounts)
    count = appraiser.filled(labels)
    enough = count >= min(max(_FEW_LABELS, len(appraiser.log) / 2), _MANY_LABELS)
    if enough and appraiser.spread_evenly(labels) and not any(use.words for use in uses.values()):
        variables = _with_inputs(goal, uses)
    else:
        variables = _with_cues(goal, uses, action, memory)
    return [_TARGET, "variables:", *variables]


def described_goal_lines(
    describing: list[str],
    labels: str | None,
    uses: Mapping[str, ColumnUse],
    action: str | None,
    lasting: bool,
) -> list[str]:
    """The same, for a goal with descriptions."""
    goal = ["  goal:", "    role: goal"]
    if labels not in (None, "goal"):
        goal.append(f"    column: {as_yaml(labels)}  # labels may be missing")
    kept = ["    lasts: session", "    keep: auto  # fit finds how often it changes"] * lasting
    return [_TARGET, "variables:", *_with_cues(goal + describing, uses, action, kept)]


def _with_cues(
    goal: list[str],
    uses: Mapping[str, ColumnUse],
    action: str | None,
    memory: Sequence[str],
) -> list[str]:
    named, lines = Namer("goal"), [*goal, *memory]
    if not memory:
        uses = {column: use._replace(steady=False) for column, use in uses.items()}
    for column, use in _within_budget(dict(uses)).items():
        lines += column_lines(column, named(column), "action" if column == action else "cue", use)
        if use.keys is not None:
            remark = "it seldom changes, so it counts only when it is new"
            lines += [f"    lasts: session  # {remark}"] * use.steady + ["    parents: [goal]"]
    return lines


def _within_budget(uses: dict[str, ColumnUse]) -> dict[str, ColumnUse]:
    """The steady columns that a belief has room for, smallest first."""
    held = 1
    for column in sorted((c for c in uses if uses[c].steady), key=lambda c: uses[c].size):
        if (held := held * uses[column].size) > _MOST_HELD:
            reason = "it lasts a session, and the belief has no room for it"
            uses[column] = ColumnUse(None, reason)
    return uses


def _with_inputs(goal: list[str], uses: Mapping[str, ColumnUse]) -> list[str]:
    named, lines, effects = Namer("goal"), list[str](), list[str]()
    for column, name in [(column, named(column)) for column in uses]:
        use = uses[column]
        lines += column_lines(column, name, "input", use)
        if use.keys is None:
            continue
        effects.append(as_yaml(name))
        pasts = {
            "before": {"lag": 1, "of": name},
            "first": {"first": name},
            "lately": {"recent": name, "keep": 0.5, "size": 8, "cap": 1},
            "so_far": {"recent": name, "size": 16, "cap": 1},
        }
        for suffix, derive in () if use.steady else pasts.items():
            derived = named(f"{name}_{suffix}")
            lines.append(f"  {as_yaml(derived)}: {as_yaml({'role': 'input', 'derive': derive})}")
            effects.append(as_yaml([name, derived] if suffix == "before" else derived))
    heading = "    effects:  # each adds to the log-odds, and is shrunk as far as the log says"
    return [*goal, heading, *(f"      - {each}" for each in effects), *lines]
