"""Events of probability zero."""

import numpy as np

from usermodel.errors import quote


class Impossible(Exception):
    """A pass met impossible events. `rows` holds the first of each run that has one."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows


def impossible_problem(name: str) -> str:
    return (
        f"the evidence for {quote(name)} has probability zero, given the user's earlier events "
        "and the rest of this one."
    )
