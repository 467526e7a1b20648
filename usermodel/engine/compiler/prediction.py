"""The distribution of some variables at an event, before anything of it is seen."""

from collections.abc import Sequence

from usermodel.engine.compiler.graph import Tensor
from usermodel.engine.compiler.step import Step
from usermodel.engine.compiler.variable_elimination import eliminate
from usermodel.model.elimination import NOW


def predict(step: Step, variables: Sequence[int]) -> Tensor:
    """Their joint probabilities, from a blank step. Only their ancestors are drawn."""
    structure, graph = step.structure, step.graph
    needed = structure.with_ancestors(variables)
    read = {old for variable in needed for old in structure.families[variable].remembers}
    step.inherit(read)
    for variable in sorted(needed):
        (step.draw if variable in structure.inner else step.draw_leaf)(variable)
    for variable in (each for each in variables if structure.families[each].input):
        step.factors.append(step.one_hot(structure.axis(variable), NOW, variable))
    joint, _ = eliminate(graph, step.factors, [structure.axis(v) for v in variables])
    return graph.to_plain(graph.multiply(joint, graph.inverse(graph.total(joint))))
