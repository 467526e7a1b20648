"""Setting evidence on a network, and seeing every belief change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape
from importlib.util import find_spec
from math import nan
from typing import TYPE_CHECKING, Any

from usermodel.errors import UserModelError, quote
from usermodel.events.rows.encode import Ranked
from usermodel.extras import need
from usermodel.model.network import Network, check_network
from usermodel.model.variable import Variable
from usermodel.tracking.tracker import Tracker
from usermodel.views.notebook import belief_html

if TYPE_CHECKING:
    from ipywidgets import VBox

_UNSET = "(not set)"
_MOST_CHOICES = 500


def _set_directly(variable: Variable) -> Variable:
    """The variable, read from no column, clock or past, and unobserved unless it is set."""
    keys: dict[str, Any] = dict.fromkeys(
        ("missing", "derive", "past", "known", "column", "calibrate")
    )
    return replace(variable, **keys)


def _in_bin(variable: Variable, state: str) -> Any:
    """A value that stands for a bin. An input takes no soft evidence, so it gets the bin's code."""
    if variable.is_input:
        return Ranked(nan, variable.names.exact[state])
    return {each: each == state for each in variable.states or ()}


class WhatIf:
    """Every belief at one event, under evidence that you set.

    In a notebook it shows a control for each variable. An input that derives from the past follows
    from the `earlier` events, unless you set it.

    Parameters
    ----------
    network
        A network with all its tables.
    earlier
        The events that came before this one.
    **evidence
        A value for each observed variable, by its name: as in an event, or a state's name where the
        variable has bins.

    Attributes
    ----------
    beliefs, before
        The probabilities of each discrete variable's states, with the evidence and without it.
        Inputs have none.

    Raises
    ------
    UserModelError
        If a variable or value is unknown, or the evidence is impossible.

    Examples
    --------
    >>> from usermodel import views
    >>> what_if = views.WhatIf(um.load("assistant"), action="help")
    >>> what_if.beliefs["mood"]["stuck"] > what_if.before["mood"]["stuck"]
    True
    """

    def __init__(
        self, network: Network, earlier: Iterable[Mapping[str, Any]] = (), **evidence: Any
    ) -> None:
        self.network, self._earlier = check_network(network), [dict(each) for each in earlier]
        self._trackers: dict[frozenset[str], Tracker] = {}
        self.evidence: dict[str, Any] = {}
        self.before = self.beliefs = self._infer({})
        self.set(**evidence)

    def _tracker(self, derived: frozenset[str]) -> Tracker:
        """A tracker that has seen the earlier events, and from now on derives only these."""
        if derived not in self._trackers:
            network, tracker = self.network, Tracker(self.network)
            for event in self._earlier:
                tracker.observe("before", event, time=None if network.log.time in event else 0)
            direct = (_set_directly(v) for v in network.variables.values() if v.name not in derived)
            tracker.swap(network.with_variables(direct))
            self._trackers[derived] = tracker
        return self._trackers[derived]

    def _infer(self, evidence: Mapping[str, Any]) -> dict[str, dict[str, float]]:
        variables = self.network.variables
        derived = frozenset(n for n, v in variables.items() if v.is_input and v.past) - {*evidence}
        event: dict[str, Any] = {name: None for name in variables if name not in derived}
        for name, value in evidence.items():
            variable = self.network[name]
            if variable.kind == "recent":
                raise UserModelError(
                    f"{quote(name)} is fading counts, which cannot be set. Give `earlier` events."
                )
            binned = variable.bins is not None and isinstance(value, str)
            named = binned and value in variable.names.exact
            event[name] = _in_bin(variable, value) if named else value
        belief = self._tracker(derived).suppose("before", event)
        return {
            name: belief[name] for name, v in variables.items() if v.discrete and not v.is_input
        }

    def set(self, **evidence: Any) -> WhatIf:
        """Set or change evidence, and update `beliefs`.

        Parameters
        ----------
        **evidence
            A value for each variable to change, by its name. None clears it.

        Returns
        -------
        WhatIf
            This object.

        Raises
        ------
        UserModelError
            If a variable or value is unknown, or the evidence is impossible. Nothing then changes.

        Examples
        --------
        >>> from usermodel import views
        >>> views.WhatIf(um.load("assistant"), action="help").set(action=None, mood="calm").evidence
        {'mood': 'calm'}
        """
        wanted = {
            name: value for name, value in (self.evidence | evidence).items() if value is not None
        }
        self.beliefs, self.evidence = self._infer(wanted), wanted
        return self

    def __repr__(self) -> str:
        likeliest = {name: max(each, key=each.__getitem__) for name, each in self.beliefs.items()}
        lines = [
            f"  {n}: {s} ({self.beliefs[n][s]:.0%}, from {self.before[n][s]:.0%})"
            for n, s in likeliest.items()
        ]
        return "\n".join([f"What if {self.evidence or 'nothing is known'}:", *lines])

    def _repr_html_(self) -> str:
        return belief_html(self.beliefs, self.before)

    def widget(self) -> VBox:
        """The controls above the beliefs. It needs the extra `notebook`.

        Returns
        -------
        VBox
            A widget to display, whose controls call `set`.

        Raises
        ------
        ImportError
            If ipywidgets is not installed.

        Examples
        --------
        >>> from usermodel import views
        >>> controls, beliefs = views.WhatIf(um.load("assistant")).widget().children
        """
        widgets = need("ipywidgets", "notebook")
        view = widgets.HTML(self._repr_html_())

        def update(change: Any) -> None:
            problem = ""
            try:
                self.set(
                    **{names[change.owner]: None if change.new in (_UNSET, "") else change.new}
                )
            except ValueError as error:
                problem = f"<p><b>Not set:</b> {escape(str(error))}</p>"
            view.value = problem + self._repr_html_()

        names = {}
        for name, variable in self.network.variables.items():
            if variable.kind == "recent":
                continue
            given = self.evidence.get(name)
            look = {"description": name, "style": {"description_width": "9em"}}
            if (
                variable.discrete
                and variable.size <= _MOST_CHOICES
                and given in (None, *self.network.states(name))
            ):
                control = widgets.Dropdown(
                    options=[_UNSET, *self.network.states(name)], value=given or _UNSET, **look
                )
            else:
                control = widgets.Text(
                    "" if given is None else str(given), continuous_update=False, **look
                )
            control.observe(update, "value")
            names[control] = name
        return widgets.VBox([widgets.HBox(list(names), layout={"flex_flow": "row wrap"}), view])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        live = self.widget()._repr_mimebundle_() if find_spec("ipywidgets") else {}
        return {**live, "text/plain": repr(self), "text/html": self._repr_html_()}
