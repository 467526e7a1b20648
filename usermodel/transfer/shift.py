"""What changed between two contexts."""

from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.spatial.distance import jensenshannon

from usermodel.argument_types import TableSource
from usermodel.errors import UserModelError, check_choice, listing
from usermodel.transfer import significance
from usermodel.transfer.advice import CHANGES, Change
from usermodel.transfer.columns import Matrix
from usermodel.transfer.samples import Cue, cue_of, from_arrays, from_frame

Kind = Literal["none", "covariate", "response", "complete"]
_KINDS: dict[tuple[bool, bool], Kind] = {  # by whether the cues moved, and the response
    (False, False): "none",
    (True, False): "covariate",
    (False, True): "response",
    (True, True): "complete",
}
_LEAST_ROWS = 8


@dataclass(frozen=True)
class CueShift:
    """Divergences of the target from the source, in bits, and the ways in which the cue changed."""

    kl: float
    js: float
    p_value: float
    changes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Shift:
    """What changed between two contexts, as `diagnose_shift` found.

    Attributes
    ----------
    kind
        "none", "covariate", "response" or "complete".
    p_covariate
        The p-value of the test that the cues' distribution is unchanged.
    p_response
        The same for how the label depends on the cues. It is None if labels are too few to tell,
        and `kind` then speaks of the cues alone.
    cues
        How each cue changed, by its name.
    """

    kind: Kind
    p_covariate: float
    p_response: float | None
    cues: dict[str, CueShift]

    def changed(self, way: Change) -> list[str]:
        """The cues that changed in one way.

        Parameters
        ----------
        way
            "meaning", "influence", "accuracy" or "availability".

        Returns
        -------
        list[str]
            The cues' names.

        Raises
        ------
        UserModelError
            If `way` is none of those.

        Examples
        --------
        >>> from usermodel.transfer import diagnose_shift
        >>> X = np.random.default_rng(0).normal(size=(80, 1))
        >>> diagnose_shift(X, X[:, 0] > 0, X, X[:, 0] < 0).changed("meaning")
        ['0']
        """
        check_choice("way", way, CHANGES)
        return [name for name, cue in self.cues.items() if way in cue.changes]

    def __repr__(self) -> str:
        response = "too few labels" if self.p_response is None else f"p = {self.p_response:.2g}"
        head = f"Shift: {self.kind} (cues: p = {self.p_covariate:.2g}; response: {response})"
        ranked = sorted(self.cues.items(), key=lambda pair: (not pair[1].changes, -pair[1].js))
        lines = [f"  {n}: JS {cue.js:.3f} {', '.join(cue.changes)}".rstrip() for n, cue in ranked]
        return "\n".join([head, *lines[:12]])


def _divergences(cues: list[Cue], new: np.ndarray) -> list[list[float]]:
    """Each cue's KL and JS. A missing value is a state. For KL, each state gets half a row more."""
    codes = np.array([cue.bins for cue in cues]) + 1
    width = codes.max() + 1
    codes += width * np.arange(len(cues))[:, None]
    old, now = (
        np.bincount(codes[:, rows].ravel(), minlength=width * len(cues)).reshape(-1, width)
        for rows in (~new, new)
    )
    half = 0.5 * (old + now > 0)
    kl = stats.entropy(now + half, old + half, base=2, axis=1)
    js = np.nan_to_num(jensenshannon(old, now, base=2, axis=1) ** 2)
    return np.column_stack([kl, js]).tolist()


def _link_changes(
    cues: list[Cue], truth: np.ndarray, new: np.ndarray, alpha: float
) -> list[list[str]]:
    """A link with the label that reversed is a new meaning; any other change, accuracy."""
    signs = np.hstack([np.where(cue.bins[:, None] < 0, np.nan, cue.signs) for cue in cues])
    widths = np.array([cue.signs.shape[1] for cue in cues])
    (old, old_variance), (now, variance) = (
        significance.associations(signs[rows], truth[rows]) for rows in (~new, new)
    )
    bars = stats.norm.isf(alpha / (2 * widths * truth.shape[1])).repeat(widths)[:, None]
    differs = abs(now - old) > bars * np.sqrt(old_variance + variance)
    clear = (abs(old) > 2.5 * np.sqrt(old_variance)) & (abs(now) > 2.5 * np.sqrt(variance))
    flipped, changed = (
        np.logical_or.reduceat(each.any(axis=1), widths.cumsum() - widths).tolist()
        for each in (differs & clear & (old * now < 0), differs)
    )
    links: list[list[str]] = [["accuracy"] if each else [] for each in changed]
    for cue in np.flatnonzero(flipped):
        links[cue] = ["meaning"]
    return links


@overload
def diagnose_shift(
    source: TableSource, target: TableSource, /, *, alpha: float = 0.05, seed: int = 0
) -> Shift: ...
@overload
def diagnose_shift(
    X_source: Matrix,
    y_source: ArrayLike | None,
    X_target: Matrix,
    y_target: ArrayLike | None,
    /,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> Shift: ...


def diagnose_shift(
    *samples: Matrix | TableSource | None, alpha: float = 0.05, seed: int = 0
) -> Shift:
    """Tell what changed between two contexts, and in which cues.

    Parameters
    ----------
    *samples
        Either `X_source, y_source, X_target, y_target`, or two affect frames, the source first. A
        label of None or NaN is unknown, and so is a `y` of None.
    alpha
        The most often that unshifted samples may be called shifted.
    seed
        The seed of every random choice. The same seed gives the same result.

    Returns
    -------
    Shift
        Its `kind` is "covariate" if the cues' distribution changed, "response" if the label's given
        the cues did, "complete" if both did, and else "none". `cues` describes each cue.

    Raises
    ------
    UserModelError
        If a sample has under 8 rows, the two share no cue or no label, the labels are not classes,
        or `alpha` is not between 0 and 1.

    Examples
    --------
    >>> from usermodel.transfer import diagnose_shift
    >>> X = np.random.default_rng(0).normal(size=(80, 2))
    >>> diagnose_shift(X, None, X + 3, None).kind
    'covariate'
    """
    arrays = len(samples) == 2 and isinstance(samples[0], np.ndarray | list)
    if len(samples) not in (2, 4) or arrays or not 0 < alpha < 1:
        raise UserModelError(
            "Give X_source, y_source, X_target and y_target, or two affect frames; and an alpha "
            "between 0 and 1."
        )
    pairs = (samples[:2], samples[2:])
    source, target = (
        map(from_frame, samples) if len(samples) == 2 else (from_arrays(*p) for p in pairs)
    )
    if min(len(source[0]), len(target[0])) < _LEAST_ROWS or not {*source[0]} & {*target[0]}:
        raise UserModelError(f"Each sample needs {_LEAST_ROWS} rows, and they need a common cue.")
    table, labels = (
        pd.concat(each, ignore_index=True) for each in zip(source, target, strict=True)
    )
    new, cues = np.arange(len(table)) >= len(source[0]), {n: cue_of(table[n]) for n in table}
    old_labels, new_labels = ({*each[1].dropna()} for each in (source, target))
    if labels.nunique() > max(20, labels.count() / 4):
        raise UserModelError("Nearly every label is different. Give classes, not numbers or ids.")
    if min(len(old_labels), len(new_labels)) > 1 and not old_labels & new_labels:
        raise UserModelError(
            f"The labels {listing(sorted(old_labels))} and {listing(sorted(new_labels))} have no "
            "value in common. Write them alike."
        )
    lacking = {n: significance.shares_differ(cue.bins < 0, new) for n, cue in cues.items()}
    moved = {n: significance.values_differ(cue, new) for n, cue in cues.items()}
    tested = [*moved.values(), *(lacking[n] for n, cue in cues.items() if (cue.bins < 0).any())]
    joint = significance.jointly_differ(np.hstack([cue.signs for cue in cues.values()]), new, seed)
    p_covariate = significance.least_of([significance.least_of(tested), joint])

    level, known = alpha / len(cues), labels.notna().to_numpy()
    changes = {name: ["availability"] if lacking[name] < level else [] for name in cues}
    p_response = None
    if min((known & new).sum(), (known & ~new).sum()) >= _LEAST_ROWS and labels.nunique() > 1:
        truth = pd.get_dummies(labels[known]).to_numpy(float)
        labelled = [Cue(cue.bins[known], cue.signs[known], cue.ordered) for cue in cues.values()]
        p_response, influences = significance.responses_differ(labelled, truth, new[known], seed)
        links = _link_changes(labelled, truth, new[known], level)
        for name, found, influence in zip(cues, links, influences, strict=True):
            changes[name] += found
            if influence < level and found != ["meaning"]:
                changes[name].append("influence")
    responds = p_response is not None and p_response < alpha / 2
    described = {
        name: CueShift(kl, js, moved[name], tuple(changes[name]))
        for name, (kl, js) in zip(cues, _divergences(list(cues.values()), new), strict=True)
    }
    kind = _KINDS[p_covariate < alpha / 2, responds]
    return Shift(kind, p_covariate, p_response, described)
