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
    """`matched` gives the column of each key and variable. `unobserved` variables have none."""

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
