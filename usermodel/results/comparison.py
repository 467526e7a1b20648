"""Whether one network beats another."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import listing, quote
from usermodel.results.bootstrap import LEVEL, Estimate, paired_test
from usermodel.results.measures import LOSSES, TITLES, Measured
from usermodel.results.scores import Scores, plain


class Difference(NamedTuple):
    """By how much the `better` network beats the `worse`, and whether that is clear."""

    better: str
    worse: str
    gain: float
    low: float
    high: float
    p_value: float
    clear: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    score
        The name of the score that decides.
    scores
        Each network's `Scores` by its name, in the order given.
    differences
        For each pair, the `better` and the `worse` network, the `gain` with its 95% interval from
        `low` to `high`, the `p_value` after Holm's correction, and whether that is `clear`.
    best
        The network with the best score, whether or not its lead is clear.
    winner
        The network that clearly beats every other, or None.
    verdict
        The outcome in words.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> um.compare({"one": network, "copy": network}, log).winner is None
    True
    """

    score: str
    scores: Mapping[str, Scores]
    differences: tuple[Difference, ...]
    best: str
    winner: str | None
    verdict: str

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain data, ready for JSON.

        Returns
        -------
        dict
            Each field by name, with each network's scores as `Scores.to_dict` gives them.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> log = um.simulate(network, users=10, events=20, hidden=True)
        >>> um.compare({"one": network, "copy": network}, log).to_dict()["score"]
        'log_loss'
        """
        return dict(plain(vars(self)))

    def _tables(self) -> list[list[list[str]]]:
        names = dict.fromkeys([self.score, "accuracy", "log_loss", "auc", "rmse"])
        shown = [n for n in names if all(n in each.intervals for each in self.scores.values())]
        networks = [["network", *(TITLES[name] for name in shown)]] + [
            [name, *(scores.estimate(each).in_words() for each in shown)]
            for name, scores in self.scores.items()
        ]
        pairs = [["ahead", "behind", f"gain in {TITLES[self.score]}", "p", "clear"]] + [
            [better, worse, Estimate(*gain).in_words(), _p(p_value), "yes" if clear else "no"]
            for better, worse, *gain, p_value, clear in self.differences
        ]
        return [networks, pairs]

    def _notes(self) -> list[str]:
        scores = self.scores[self.best]
        about = f'"{scores.target}" on {scores.events:,} events. {scores.basis}'
        shared = [n for n in scores.notes if all(n in each.notes for each in self.scores.values())]
        return [about, scores.resampled, *shared] + [
            f"{quote(name)}: {note}"
            for name, each in self.scores.items()
            for note in each.notes
            if note not in shared
        ]

    def __repr__(self) -> str:
        lines = [self.verdict, *self._notes()]
        for table in self._tables():
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines += ["", *("  ".join(map(str.ljust, row, widths)) for row in table)]
        return "\n".join(f"  {line}".rstrip() for line in lines).lstrip()

    def _repr_html_(self) -> str:
        from pandas import DataFrame

        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        tables = (DataFrame(rows, columns=head) for head, *rows in self._tables())
        shown = "".join(table.to_html(index=False, border=0) for table in tables)
        return f"<div><p><b>{escape(self.verdict)}</b></p>{notes}{shown}</div>"


def _p(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.2g}"


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values that hold the chance of any false finding among them to the level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def comparison_of(
    score: str, scores: Mapping[str, Scores], measured: Mapping[str, Measured]
) -> Comparison:
    """`measured` has each network's deciding score, with the influences of the same users."""
    sign = -1 if score in LOSSES else 1
    ranked = sorted(measured, key=lambda name: -sign * measured[name].value)
    pairs = list(combinations(ranked, 2))
    tests = [
        paired_test(
            abs(measured[better].value - measured[worse].value),
            measured[better].influences - measured[worse].influences,
            measured[better].effective,
        )
        for better, worse in pairs
    ]
    p_values = holm(np.array([p_value for _, p_value in tests])).tolist()
    differences = tuple(
        Difference(*pair, *gain, p_value, p_value < 1 - LEVEL)
        for pair, (gain, _), p_value in zip(pairs, tests, p_values, strict=True)
    )
    leads = differences[: len(ranked) - 1]
    winner = ranked[0] if all(each.clear for each in leads) else None
    verdict = _verdict(TITLES[score], leads, scores, len(pairs))
    return Comparison(score, scores, differences, ranked[0], winner, verdict)


def _verdict(
    title: str, leads: tuple[Difference, ...], scores: Mapping[str, Scores], pairs: int
) -> str:
    first, best = leads[0], quote(leads[0].better)
    beaten = [each.worse for each in leads if each.clear]
    level = [each.worse for each in leads if not each.clear]
    gain = Estimate(first.gain, first.low, first.high).in_words()
    users, unit = scores[first.better].users, scores[first.better].unit
    if not level:
        words = f"{best} is better than {listing(beaten)}: its {title} beats "
        words += f"{'that of the next' if len(leads) > 1 else 'the other one'} by {gain}."
    elif pairs * 0.5 ** (users - 1) >= 1 - LEVEL:
        words = f"No test can tell these networks apart on {users} {unit}{'s' * (users > 1)}. "
        words += "Score more of them."
    else:
        words = f"There is no clear difference in {title} between {best} and {listing(level)}."
        if len(leads) == 1 and first.gain:
            words += f" The first leads by {gain}, which may be chance."
        if beaten:
            words += f" {best} is better than {listing(beaten)}."
    if doubtful := [name for name, each in scores.items() if each.fitted_before]:
        words += f" If the earlier fit of {listing(doubtful)} saw these events, the test is unfair."
    return words
