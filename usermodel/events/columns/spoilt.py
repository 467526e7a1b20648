"""Cells of a file that hold no value: a formula's error, or bytes that could not be decoded."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.files.text import BAD_BYTE, UNDECODABLE

# As Excel, LibreOffice and Google Sheets show them, and as Excel does in some other languages.
_ERRORS = """
#REF! #DIV/0! #VALUE! #NAME? #NUM! #NULL! #N/A #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY!
#UNKNOWN! #PYTHON! #GETTING_DATA #DATA! #ERROR! #BEZUG! #WERT! #ZAHL! #NV #VALEUR! #NOM? #NOMBRE!
#NUL! #¡REF! #¡DIV/0! #¡VALOR! #¿NOMBRE? #¡NUM! #¡NULO! #N/D #VALOR! #NOME? #NÚM! #RIF! #VALORE!
#VERW! #WAARDE! #NAAM? #DEEL/0! #GETAL! #N/B
"""
UNCALCULATED = "#FORMULA NEVER CALCULATED"
_FORMULA_ERRORS = [UNCALCULATED, *_ERRORS.split(), *(f"Err:{code}" for code in range(501, 541))]


def spoilt_cells(texts: pa.Array, states: Collection[str] = ()) -> pa.Array:
    """Which texts are no values. An error's name that is one of the `states` is meant."""
    errors = pa.array([error for error in _FORMULA_ERRORS if error not in states], texts.type)
    undecoded = pc.match_substring(texts, BAD_BYTE).fill_null(False)
    return pc.or_(pc.is_in(pc.utf8_trim_whitespace(texts), errors), undecoded)


def spoilt_problem(text: str, column: str) -> str:
    if BAD_BYTE in text:
        return f"the column {quote(column)} {UNDECODABLE}"
    return (
        f"{quote(text)} in the column {quote(column)} is a spreadsheet's error. "
        "Mend the formula, or empty the cell."
    )
