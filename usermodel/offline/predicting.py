"""What can be predicted in a log, and the predictions of rows that no pass over it answers for."""

import numpy as np

from usermodel.engine import Evidence, Marginal, predict_rows
from usermodel.errors import UserModelError, quote
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.repeats import Repeats
from usermodel.model.network import Network
from usermodel.model.variable import Variable


def refuse_input(network: Network, name: str, verb: str) -> None:
    if network[name].is_input:
        raise UserModelError(
            f"{quote(name)} is an input, which is known at its event and never modelled, so there "
            f"is nothing to {verb}. Name another variable, or give it another `role`."
        )


def sharing_column(network: Network, name: str) -> list[Variable]:
    """The variables that are read from the same column as this one, itself among them."""
    column = (network[name].column or name).casefold()
    return [v for v in network.variables.values() if (v.column or v.name).casefold() == column]


def check_scorable(network: Network, name: str) -> None:
    """Refuse an input, and text."""
    refuse_input(network, name, "predict")
    if not (network[name].discrete or network[name].value_type.numeric):
        raise UserModelError(f"{quote(name)} is text, which cannot be predicted. Try its parents.")


def check_predictable(network: Network, name: str) -> None:
    """Also refuse a variable whose own value would reach its prediction through an input."""
    check_scorable(network, name)
    variables = list(network.variables.values())
    ancestors = [variables[v] for v in network.structure.with_ancestors([network.numbers[name]])]
    read = {each for variable in ancestors for each in (*variable.parents, *variable.inputs)}
    for other in sharing_column(network, name):
        if other.is_input and not other.derive and other.name in read:
            raise UserModelError(
                f"The input {quote(other.name)} is read from the column of {quote(name)}, so a "
                f"prediction would see its own answer. Derive it as {{lag: 1, of: {name}}} instead."
            )


def for_every_row(
    network: Network,
    reader: Reader,
    evidence: Evidence,
    predictions: dict[str, Marginal],
    skipped: np.ndarray,
    top: int | None,
) -> dict[str, Marginal]:
    """Predictions for all the log's rows, from those for the rows that were not `skipped`.

    A repeat has its original's. An impossible row has the one that any other answer would have had,
    and so has a row whose empty cell would keep a variable from stepping.
    """
    refused, found = skipped.copy(), {}
    refused[reader.repeats] = False
    for name, marginal in predictions.items():
        if skipped.any():
            marginal = Marginal(*(_spread_out(each, ~skipped) for each in marginal))
        if (asked := refused | (_unstepped(network, evidence, name) & ~skipped)).any():
            theirs = np.flatnonzero(np.isin(evidence.users, evidence.users[asked]))
            own = predict_rows(
                network, evidence[theirs], name, ~skipped[theirs], asked[theirs], top
            )
            for into, values in zip(marginal, own, strict=True):
                into[:, asked] = values
        found[name] = marginal
    if found and len(reader.repeats):
        column = reader.key_columns["id"]
        repeats = Repeats.of(reader.log, column, reader.skeleton, np.flatnonzero(refused))
        for into in (array for marginal in found.values() for array in marginal):
            into[:, repeats.rows] = into[:, repeats.originals]
    return found


def _spread_out(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    whole = np.zeros((len(values), len(rows)), values.dtype)
    whole[:, rows] = values
    return whole


def _unstepped(network: Network, evidence: Evidence, name: str) -> np.ndarray:
    """The rows at which some variable would have stepped, had they carried this one."""

    def carries(each: str) -> np.ndarray:
        soft = ~np.isnan(evidence.soft[each][:, 0]) if each in evidence.soft else False
        return evidence.present(network[each]) | soft

    rows = np.zeros(len(evidence), bool)
    for variable in network.variables.values():
        if name in variable.steps_on:
            rows |= ~np.any([carries(each) for each in variable.steps_on], axis=0)
    return rows
