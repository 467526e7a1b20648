"""The export of an Empatica E4 wristband, as the `info.txt` in each export describes it.

A signal's file has its start in the first row, its rate in the second, and then the samples.
`IBI.csv` has the start, and then each beat's seconds since it and since the beat before.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from usermodel.affect.signals.clock import microseconds
from usermodel.argument_types import FilePath
from usermodel.errors import LogError, quote

_COLUMNS = {"eda": 1, "temp": 1, "hr": 1, "bvp": 1, "acc": 3, "ibi": 2}
_FILES = {f"{name}.csv" for name in _COLUMNS}
_STEPS_IN_G = 64
_UNIX = re.compile(r"\d{9,10}(\.\d*)?|0(\.0*)?")  # which a spreadsheet's count of days is not
_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d.*")
_ADVICE = "Use the file as the E4 exported it."
_File = Any  # a `Path`, or a `zipfile.Path`


def read_e4(path: FilePath) -> dict[str, dict[str, pd.Series]]:
    """Read the signals of one Empatica E4 session, or of many.

    Parameters
    ----------
    path
        A session's folder or zip file, or a folder or zip file that holds several.

    Returns
    -------
    dict[str, dict[str, pandas.Series]]
        What `windows` takes: by each session's name, those that it has of `eda` (microsiemens),
        `temp` (degrees Celsius), `hr`, `bvp`, `ibi` (seconds), and `acc_x`, `acc_y`, `acc_z` and
        their magnitude `acc` (g). Unix times become dates in UTC.

    Raises
    ------
    UserModelError
        If there is no session, or a file is not as the E4 writes it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from usermodel import affect
    >>> Path("ann").mkdir()
    >>> _ = Path("ann/EDA.csv").write_text("1700000000.0\\n4.0\\n0.5\\n0.6\\n")
    >>> affect.read_e4("ann")["ann"]["eda"].tolist()
    [0.5, 0.6]
    """
    people: dict[str, dict[str, pd.Series]] = {}
    for person, files in _sessions(path).items():
        people[person] = {}
        for name in _COLUMNS:
            if f"{name}.csv" in files:
                people[person] |= _signals(name, *files[f"{name}.csv"])
    return people


def read_e4_tags(path: FilePath) -> pd.DataFrame:
    """Read when the button of an Empatica E4 was pressed.

    Parameters
    ----------
    path
        As in `read_e4`.

    Returns
    -------
    pandas.DataFrame
        The `context` and `time` of each press. With a `label`, these are moments for `windows`.

    Raises
    ------
    UserModelError
        If there is no session, or a time cannot be read.

    Examples
    --------
    >>> from pathlib import Path
    >>> from usermodel import affect
    >>> Path("ann").mkdir()
    >>> _ = Path("ann/EDA.csv").write_text("1700000000.0\\n4.0\\n0.5\\n0.6\\n")
    >>> _ = Path("ann/tags.csv").write_text("1700000000.25\\n")
    >>> str(affect.read_e4_tags("ann")["time"][0])
    '2023-11-14 22:13:20.250000+00:00'
    """
    presses = []
    for person, files in _sessions(path).items():
        if "tags.csv" in files:
            source, file = files["tags.csv"]
            for number, line in enumerate(_text(source, file).splitlines(), 1):
                if line.strip():
                    presses.append((person, _time(line.strip(), f"{source}, line {number}")))
    return pd.DataFrame(presses, columns=["context", "time"])


def is_export(path: FilePath) -> bool:
    """Whether a path leads to a file that has an E4's name, and a time where a header would be."""
    if not (Path(path).is_dir() or Path(path).suffix.lower() == ".zip"):
        return False
    for parts, file in _walk(Path(path), (str(path),)):
        if file.name.lower() in _FILES and (text := _text("/".join(parts), file).strip()):
            return text[0] in '"0123456789'
    return False


def _walk(place: _File, parts: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _File]]:
    """Every file in a folder, with the names that lead to it. A zip file counts as a folder."""
    if not place.is_dir() and place.name.lower().endswith(".zip"):
        if sum(part.lower().endswith(".zip") for part in parts) > 3:
            raise LogError(f"{'/'.join(parts)} lies in too many zip files. Unpack it.")
        try:
            place = zipfile.Path(
                place if isinstance(place, Path) else io.BytesIO(place.read_bytes())
            )
        except (OSError, zipfile.BadZipFile) as error:
            raise LogError(f"Cannot open {'/'.join(parts)}: {error}.") from None
    if not place.is_dir():
        yield parts, place
        return
    for child in sorted(place.iterdir(), key=lambda child: child.name):
        if not child.name.startswith((".", "__MACOSX")):
            yield from _walk(child, (*parts, child.name))


def _sessions(path: FilePath) -> dict[str, dict[str, tuple[str, _File]]]:
    """Each session's files, with their places. Its name is the part of its path that differs."""
    folders: dict[tuple[str, ...], dict[str, tuple[str, _File]]] = {}
    for parts, file in _walk(Path(path), (Path(path).resolve().name,)):
        folder = tuple(re.sub(r"(?i)\.zip$", "", part) for part in parts[:-1])
        folders.setdefault(folder, {})[file.name.lower()] = "/".join(parts), file
    folders = {
        folder: files for folder, files in folders.items() if folder and files.keys() & _FILES
    }
    if not folders:
        raise LogError(f"{path} is no folder or zip file with an E4's files, such as EDA.csv.")
    names = list(folders)
    for edge, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, names)) > 1 and len({name[edge] for name in names}) == 1:
            names = [name[rest] for name in names]
    return dict(zip((str(PurePosixPath(*name)) for name in names), folders.values(), strict=True))


def _text(source: str, file: _File) -> str:
    try:
        return str(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise LogError(f"Cannot read {source}: {error}. {_ADVICE}") from None


def _time(cell: str, place: str) -> pd.Timestamp:
    """Unix time, or the date that some published sets put in its place."""
    cell = cell.strip('" \t')
    if _UNIX.fullmatch(cell):
        return pd.Timestamp(int(microseconds(float(cell))), unit="us", tz="UTC")
    if _ISO.fullmatch(cell) and pd.notna(time := pd.to_datetime(cell, errors="coerce")):
        return time
    raise LogError(f"{place}: {quote(cell)} is not a time to the second. {_ADVICE}")


def _signals(name: str, source: str, file: _File) -> dict[str, pd.Series]:
    text = re.sub("[;\t]", ",", _text(source, file).strip())  # decimal commas then add columns
    first, _, rest = text.partition("\n")
    if not first:  # as IBI.csv is, when no beat was found
        return {}
    start = _time(first.split(",")[0], f"{source}, line 1")
    if not rest:
        return {}
    if not rest[:100].partition("\n")[0].strip(", "):
        raise LogError(f"{source}, line 2 is empty. {_ADVICE}")
    numbers = _numbers(rest, _COLUMNS[name], source)
    if name == "ibi":
        numbers = numbers[np.isfinite(numbers[:, 0])]
        seconds, columns = numbers[:, 0], {name: numbers[:, 1]}
    else:
        (rate, *others), numbers = numbers[0], numbers[1:]
        if not (rate >= 1 and rate % 1 == 0 and set(others) <= {rate}):
            raise LogError(f"{source}, line 2: {rate:g} is not a rate of the E4. {_ADVICE}")
        seconds, columns = np.arange(len(numbers)) / rate, {name: numbers[:, 0]}
    if name == "acc":
        columns = dict(zip(("acc_x", "acc_y", "acc_z"), numbers.T / _STEPS_IN_G, strict=True))
        columns["acc"] = np.linalg.norm(numbers, axis=1) / _STEPS_IN_G
    index = pd.DatetimeIndex(start + pd.to_timedelta(microseconds(seconds), unit="us"), name="time")
    return {key: pd.Series(values, index, name=key) for key, values in columns.items()}


def _numbers(text: str, width: int, source: str) -> np.ndarray:
    """The lines after the first, as (line, column). An empty line keeps its place in time."""
    try:
        table = pd.read_csv(
            io.StringIO("\n" + text),
            header=None,
            skiprows=1,
            skip_blank_lines=False,
            low_memory=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise LogError(f"{source}: {str(error).strip()}. {_ADVICE}") from None
    table = table.dropna(axis=1, how="all")
    if table.shape[1] != width:
        raise LogError(f"{source} has {table.shape[1]} columns, and not {width}. {_ADVICE}")
    numbers = table.apply(pd.to_numeric, errors="coerce")
    if len(wrong := np.argwhere((numbers.isna() & table.notna()).to_numpy())):
        cell = quote(table.iat[*wrong[0]])
        raise LogError(f"{source}, line {wrong[0, 0] + 2}: {cell} is not a number. {_ADVICE}")
    return np.asarray(numbers, float)
