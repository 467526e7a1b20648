"""Two samples to compare, from arrays or affect frames, as numbers with named cues."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import correlate

from usermodel.affect.frame import LABEL, Recordings
from usermodel.errors import UserModelError
from usermodel.events.columns.labels import read_labels
from usermodel.events.columns.numbers import numbers_if_any
from usermodel.events.columns.times import read_times
from usermodel.events.values import text_of
from usermodel.model.schema import LogKeys
from usermodel.transfer.columns import as_pandas

_BINS, _MOST_STATES, _LEAST_ROWS = 8, 12, 20


class Cue(NamedTuple):
    """By row: the bin or state, or -1 if missing, and `signs` (row, sign) that are 0 if missing."""

    bins: np.ndarray
    signs: np.ndarray
    ordered: bool


def cue_of(values: pd.Series) -> Cue:
    """Numbers are signed by their rank, and anything else by each common state."""
    there = values.notna().to_numpy()
    with suppress(ValueError, TypeError):  # times, and numbers held as text
        values = pd.to_numeric(values).where(there)
    if pd.api.types.is_numeric_dtype(values):
        ranks = (values.rank().to_numpy(float, na_value=0) - 0.5) / max(there.sum(), 1)
        few = values.nunique() <= _MOST_STATES
        bins = pd.factorize(values, sort=True)[0] if few else np.where(there, ranks * _BINS, -1)
        return Cue(bins.astype(int), np.where(there, ranks - 0.5, 0)[:, None], True)
    common = values.value_counts().index[:_MOST_STATES]
    bins = np.where(there, common.get_indexer(values) % (len(common) + 1), -1)
    return Cue(bins, (bins[:, None] == np.arange(max(len(common), 1))).astype(float), False)


def from_arrays(X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series]:
    X = X.toarray() if sparse.issparse(X) else as_pandas(X)
    cues = pd.DataFrame(X).infer_objects().reset_index(drop=True).rename(columns=str)
    labels = pd.Series([None] * len(cues) if y is None else list(y), dtype=object)
    if cues.columns.has_duplicates:
        raise UserModelError("Two columns have the same name. Rename one.")
    if len(labels) != len(cues):
        raise UserModelError(f"There are {len(cues):,} rows, but {len(labels):,} labels.")
    return cues, labels.map(text_of, na_action="ignore")


def from_frame(source: Any) -> tuple[pd.DataFrame, pd.Series]:
    """Rows in time order resemble their neighbours, so only those far enough apart are kept."""
    frame = Recordings(source, {})

    def texts(key: str) -> pd.Series:
        if key not in frame.log.columns:
            return pd.Series([None] * len(frame.log), dtype=object)
        labels = read_labels(frame.log, key)
        names = np.array([text_of(each) or None for each in labels.values()], object)
        return pd.Series(names[labels.numbers], dtype=object)

    numbers = {name: numbers_if_any(frame.log, name, None) for name in frame.cues}
    cues = pd.DataFrame({n: texts(n) if each is None else each for n, each in numbers.items()})
    labels = texts(frame.keys.get(LABEL, LABEL))
    if "time" not in frame.keys or cues.empty:
        return cues, labels
    runs = [pd.factorize(texts(frame.keys.get(key, key)))[0] for key in ("sequence", "context")]
    order = np.lexsort([read_times(frame.log, frame.keys["time"], LogKeys()), *runs])
    columns = [cues[name].iloc[order] for name in cues] + [labels.iloc[order]]
    step = _memory(np.hstack([cue_of(column).signs for column in columns]))
    stretches = pd.Series(labels.notna().to_numpy()[order]).groupby(np.arange(len(order)) // step)
    kept = order[stretches.idxmax().to_numpy()]  # a labelled row, where a stretch has one
    return cues.iloc[kept], labels.iloc[kept]


def _memory(signs: np.ndarray) -> int:
    """The lag by which every column has about lost its correlation with itself."""
    longest, lags = max(len(signs) // _LEAST_ROWS, 1), [1]
    for column in (signs - signs.mean(axis=0)).T:
        alike = correlate(column, column)[len(column) - 1 :][: longest + 1]
        lags.append(int(np.argmax(np.append(alike[:-1] <= 0.1 * alike[0], True))))
    return max(lags)
