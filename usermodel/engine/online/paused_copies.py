"""Reading many of a user's copies, with one preparation for them all."""

from array import array
from collections.abc import Sequence
from functools import cache

import numpy as np

from usermodel.engine.evidence import ABSENT
from usermodel.engine.online.belief_format import tag_of
from usermodel.engine.online.filter import Coded, OnlineFilter
from usermodel.engine.online.layout import Layout
from usermodel.engine.online.moment import Moment
from usermodel.engine.online.stream import Input, Stream


def ask_copies(
    online: OnlineFilter, moment: Moment, name: str, named: Sequence[tuple[int, tuple[bytes, ...]]]
) -> np.ndarray:
    """A variable (copy, state) as it stands at a moment's time, with no step.

    Each copy is `named` by the code of the variable's key, and its beliefs as in `Moment`.
    """
    network, moment = online.network, moment._replace(told=True, unseen=True, copies=())
    key, target = network[str(network[name].per)], (network.numbers[name],)
    column, structure = network.numbers[key.name], network.structure
    near = [network[structure.families[v].name] for v in structure.with_ancestors(target)]
    in_terms = any(key.name in variable.inputs for variable in near)
    matters = in_terms or any(variable is key for variable in near)

    @cache
    def prepared(known: bool, widest: bool) -> tuple[Layout, Stream, Input, Coded]:
        values = {key.name: network.states(key.name)[0]} if known else {}
        alike = moment._replace(values=moment.values | values)
        stream, given = online.prepare(alike, (target,), "predict_only", widest)
        layout = next(each for each in online.layouts if each.form is stream.form)
        return layout, stream, given, (array("i", given.codes), online.coded(alike)[1])

    def ask(code: int, copies: tuple[bytes, ...]) -> np.ndarray:
        widest = len(online.layouts) > 1 and any(b and tag_of(b) != online.form.tag for b in copies)
        layout, stream, given, (codes, others) = prepared(code >= 0, widest)
        codes[column], evidence = code, given.evidence
        if in_terms:
            likelihoods = online.likelihoods(layout, (target,), "predict_only")
            evidence = likelihoods.row(codes, others)
        copies = tuple(
            given.user if b is moment.user else (b and online.in_layout(b, layout)) or b""
            for b in copies
        )
        return stream.ask(Input(codes.tobytes(), evidence, *given[2:6], copies))[1:]

    unnamed = cache(ask)
    found = [
        ask(code, copies) if any(copies) else unnamed(code if matters else ABSENT, copies)
        for code, copies in named
    ]
    return np.minimum(found, 1.0).reshape(len(named), network[name].size)
