"""States that are described in words, and the text cues that the descriptions apply to."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from usermodel.errors import listing, quote, suggest
from usermodel.model.file.nested_tables import is_list
from usermodel.model.limits import MAX_DESCRIBED, MAX_DESCRIPTION, MAX_EXAMPLES
from usermodel.model.names import Names, spaced
from usermodel.model.schema import VariableKeys
from usermodel.model.text import joined, words_in
from usermodel.model.validation import refuse
from usermodel.model.variable import Variable

Descriptions = dict[str, tuple[str, ...]]  # a state that has none is described by its name
_CODE = re.compile(r"(category|class|goal|intent|label|topic|[a-z])?[\d ]*")
_TERM = re.compile(r"[a-z]\d+|\d{3,}")  # a code that people may type, such as "w2" or "1099"


def read_descriptions(name: str, written: Any) -> Descriptions:
    """From a mapping of each state to a text or to several, or from a list of names."""
    if hasattr(written, "tolist"):  # an array or a column of names
        written = written.tolist()
    if is_list(written) and all(isinstance(each, str | int) for each in written):
        written = dict.fromkeys(written)
    if not isinstance(written, Mapping) or not written:
        refuse(name, "`describe` takes each state with its words, such as {print: wants a copy}.")
    if len(written) > MAX_DESCRIBED:
        refuse(name, f"it describes {len(written):,} states, and the limit is {MAX_DESCRIBED:,}.")
    found = {}
    for state, given in written.items():
        texts = list(given) if is_list(given) else [] if given in (None, "") else [given]
        about = f"the description of {quote(state)}"
        if not str(state).strip():
            refuse(name, "`describe` has a state with an empty name. Name it.")
        if not all(isinstance(text, str) and words_in(text) for text in texts):
            refuse(name, f"{about} must be a text with words, or a list of such texts.")
        if len(texts) > MAX_EXAMPLES or any(len(text) > MAX_DESCRIPTION for text in texts):
            limit = f"{MAX_EXAMPLES:,} texts of {MAX_DESCRIPTION:,} characters"
            refuse(name, f"{about} is over the limit of {limit}. Shorten it.")
        found[str(state)] = tuple(text.encode(errors="replace").decode() for text in texts)
    return found


def described_fields(name: str, keys: VariableKeys) -> dict[str, Any]:
    """A described variable's `states`, and its `describe` in their spelling."""
    found = read_descriptions(name, keys.describe)
    if isinstance(keys.states, int):
        refuse(name, "`describe` names the states, so they need no count. Drop `states`.")
    states = keys.states or tuple(found)
    if keys.otherwise and not (keys.states or Names(states).candidates(keys.otherwise)):
        states += (keys.otherwise,)
    names, describe = Names(states), {}
    for state, texts in found.items():
        if (number := names.find(state)) is None:
            mend = "To add a state, fit the network that has no numbers."
            mend = mend if keys.table is not None else suggest(state, states)
            refuse(name, f"`describe` names {quote(state)}, not a state. {mend}")
        if states[number] in describe:
            refuse(name, f"`describe` names {quote(states[number])} twice. Remove one.")
        describe[states[number]] = texts
    return {"states": states, "describe": describe}


def name_in_words(name: str) -> str:
    """`book_hotel` and `BookHotel` are both "book hotel"."""
    return joined(words_in(spaced(name)))


def check_learnable(
    name: str,
    described: Mapping[str, Collection[str]],
    known: Collection[str],
    is_in_texts: Callable[[str], bool],
) -> None:
    """Refuse states named only by a code such as `G1`, unless `known` by labels or in the texts."""
    bare = {s: name_in_words(s) for s, texts in described.items() if not (texts or s in known)}
    codes = [state for state, words in bare.items() if _CODE.fullmatch(words)]
    if codes := [c for c in codes if not (_TERM.fullmatch(bare[c]) and is_in_texts(bare[c]))]:
        refuse(
            name,
            f"nothing says which texts belong to {listing(codes)}: no words in the name, no "
            "description and no label in the log. Describe each, or label some of its events.",
        )


def catch_all_of(variable: Variable) -> int | None:
    """The number of the state that takes text which fits no description."""
    if variable.describe and variable.otherwise:
        return variable.names.find(variable.otherwise)
    return None


def texts_of(variable: Variable) -> list[tuple[str, ...]]:
    """What describes each state. The catch-all's name says nothing of its text."""
    found, catch_all = list[tuple[str, ...]](), catch_all_of(variable)
    for number, state in enumerate(variable.states or ()):
        named = variable.describe and number != catch_all and name_in_words(state)
        found.append(variable.describe.get(state) or ((named,) if named else ()))
    return found


def text_cues(variables: Mapping[str, Variable]) -> dict[str, list[str]]:
    """By variable, the texts that speak of its states by descriptions or through an encoder."""
    found: dict[str, list[str]] = {}
    for each in variables.values():
        alone = each.kind == "words" and len(each.parents) == 1
        if alone and (each.encoder_name or variables[each.parents[0]].describe):
            found.setdefault(each.parents[0], []).append(each.name)
    return found


def check_descriptions(variables: Mapping[str, Variable]) -> None:
    """Refuse descriptions that no text can meet, and an encoder with no states to tell apart."""
    cues = text_cues(variables)
    for name, variable in variables.items():
        if variable.describe and name not in cues:
            refuse(
                name,
                "its descriptions need a text to be compared with. Add a cue with `kind: words` "
                f"and `parents: [{name}]`, and no other parent.",
            )
        if variable.encoder_name and (
            len(variable.parents) != 1 or variables[variable.parents[0]].is_input
        ):
            refuse(name, "a text with an `encoder` has one parent: the variable that it speaks of.")
