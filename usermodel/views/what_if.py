"""Setting evidence on a network, and seeing every belief change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from usermodel.extras import need
from usermodel.model.network import Network, check_network
from usermodel.tracking.tracker import Tracker
from usermodel.views.notebook import belief_html

if TYPE_CHECKING:
    from ipywidgets import VBox

_UNSET = "(not set)"
_MOST_CHOICES = 500


class WhatIf:
    """Every belief at one event, under evidence that you set.

    In a notebook it shows a control for each variable.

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
        self.network, self._tracker = check_network(network), Tracker(network)
        for event in earlier:
            self._tracker.observe("before", event, time=None if network.log.time in event else 0)
        # Here nothing is read from a column or the clock, and what is not set is unobserved.
        direct: dict[str, Any] = dict.fromkeys(
            ("missing", "derive", "known", "column", "calibrate")
        )
        self._tracker.swap(
            network.with_variables(replace(v, **direct) for v in network.variables.values())
        )
        self.evidence: dict[str, Any] = {}
        self.before = self.beliefs = self._infer({})
        self.set(**evidence)

    def _infer(self, evidence: Mapping[str, Any]) -> dict[str, dict[str, float]]:
        event = dict.fromkeys(self.network.variables)
        for name, value in evidence.items():
            variable = self.network[name]
            named = (
                variable.bins is not None
                and isinstance(value, str)
                and value in variable.names.exact
            )
            event[name] = (
                {state: state == value for state in variable.states or ()} if named else value
            )
        belief = self._tracker.suppose("before", event)
        return {
            name: belief[name] for name, each in self.network.variables.items() if each.discrete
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
            f"  {n}: {s} {self.beliefs[n][s]:.0%}, from {self.before[n][s]:.0%}"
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
