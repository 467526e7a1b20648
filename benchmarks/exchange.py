"""Each file of a folder: our marginals beside pgmpy's, or the reason that it cannot be read."""

import sys
import warnings
from pathlib import Path

from pgmpy import readwrite
from pgmpy.inference import VariableElimination

import usermodel as um
from usermodel.interop.formats import format_of
from usermodel.views import WhatIf


def compare(path):
    network = um.load(path)
    model = getattr(readwrite, f"{format_of(path)}Reader")(str(path)).get_model()
    if set(model.nodes) != set(network.variables) or any(
        variable.lasting for variable in network.variables.values()
    ):
        return f"dynamic, with {len(network.variables)} variables; pgmpy reads it as static"
    ours, engine, worst = WhatIf(network).beliefs, VariableElimination(model), 0.0
    for name, chances in ours.items():
        theirs = engine.query([name], show_progress=False)
        states = zip(theirs.state_names[name], theirs.values / theirs.values.sum(), strict=True)
        worst = max(worst, *(abs(chances[state] - chance) for state, chance in states))
    return f"{len(ours)} marginals, largest difference {worst:.1e}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sorted(Path(sys.argv[1], "networks").iterdir()):
        try:
            print(f"{path.name}: {compare(path)}")
        except um.UserModelError as error:
            print(f"refused: {error}")
