"""What checking a log found."""

from dataclasses import dataclass
from typing import NamedTuple

from usermodel.errors import listing, quote


class Problem(NamedTuple):
    """`rows` is how many rows have it, or 0 if it is of the whole log; `places` are the first."""

    problem: str
    rows: int
    places: tuple[str, ...]

    def __str__(self) -> str:
        count = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        return (
            f"{self.problem}\n      {count}: {'; '.join(self.places)}"
            if self.rows
            else self.problem
        )


@dataclass(frozen=True, repr=False)
class Findings:
    """What `check` found in a log. Print it to read it; `ok` says whether there are no problems.

    Attributes
    ----------
    name
        The log's name.
    rows
        Its number of rows.
    matched
        The column of each key and variable.
    ignored
        The columns that nothing reads.
    unobserved
        The variables that have no column, and derive from none.
    problems
        What would stop `replay` or `fit`, each with its count of `rows` and first `places`.
    notes
        What is worth knowing, but stops nothing.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = pd.DataFrame({"user": "ann", "time": [0, 5], "power": ["mains", "solar"]})
    >>> findings = um.check(network, log)
    >>> findings.ok, findings.problems[0].rows
    (False, 1)
    """

    name: str
    rows: int
    matched: dict[str, str]
    ignored: tuple[str, ...]
    unobserved: tuple[str, ...]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        matched = (
            quote(c) if c == name else f"{quote(c)} as {name}" for name, c in self.matched.items()
        )
        lines = [
            f"{self.name}: {self.rows:,} rows",
            f"  matched columns: {', '.join(matched) or 'none'}",
            f"  ignored columns: {listing(self.ignored, 100) or 'none'}",
            f"  variables with no column: {listing(self.unobserved, 100) or 'none'}",
            *(f"  note: {note}" for note in self.notes),
            f"{len(self.problems)} problem{'s' * (len(self.problems) != 1)}:"
            if self.problems
            else "No problems.",
            *(f"  {number}. {problem}" for number, problem in enumerate(self.problems, start=1)),
        ]
        return "\n".join(lines)
