"""How sure a model is, on a log."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from html import escape
from math import log as ln
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel import engine
from usermodel.argument_types import OnImpossible, TableSource
from usermodel.engine import Evidence
from usermodel.errors import LogError, UserModelError, quote
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Room, open_dataset
from usermodel.events.skipped_events import on_counted
from usermodel.learning.censoring import Censor, end_of
from usermodel.learning.log_digest import digest_of
from usermodel.model.network import Network, check_network
from usermodel.model.parameter_count import count_parameters
from usermodel.offline.diagnostics.durations import durations_of
from usermodel.offline.diagnostics.intervals import Intervals
from usermodel.offline.diagnostics.paths import path_log_probabilities
from usermodel.offline.diagnostics.presence import hidden_in, presence
from usermodel.offline.evaluation.units import ROW, unit_of

if TYPE_CHECKING:
    import pandas as pd

_ALL_AT_ONCE = Room(2**60)


class Diagnosis:
    """What `diagnose` found. `durations`, `paths` and `intervals` are worked out when first used.

    Attributes
    ----------
    network
        The network.
    events
        The number of events that count.
    log_likelihood
        The log-likelihood of all that the log shows, labels too.
    parameters, parameters_by_variable
        The number of free parameters, and each variable's share of it.
    aic, bic
        The information criteria, of which lower is better. They are None if the score is no true
        likelihood.
    notes
        Sentences on what these numbers do not mean.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> um.diagnose(network, um.simulate(network, users=10, events=20)).events
    200
    """

    def __init__(
        self, network: Network, reader: Reader, evidence: Evidence, censor: Censor
    ) -> None:
        def total(counted: Evidence, _: np.ndarray) -> float:
            return float(engine.filter(network, counted, (), censor.threads).log_likelihood.sum())

        self.log_likelihood, self._rows, self._reader, evidence = on_counted(
            total, network, reader, evidence, censor.on_impossible
        )
        self.network, self.events, self._censor = network, len(self._rows), censor
        if not self.events:
            raise LogError(f"{reader.log.name} has no events to diagnose.")
        self._evidence = evidence[self._rows] if self.events < len(evidence) else evidence
        self._present = presence(network, self._evidence)
        self._hidden = hidden_in(network, self._present)
        gappy = [n for n, seen in self._present.items() if network[n].is_input and not seen.all()]
        self.parameters_by_variable = count_parameters(network.variables, gappy)
        self.parameters = sum(self.parameters_by_variable.values())
        faults, deviance = "; ".join(self._faults()), -2 * self.log_likelihood
        self.aic = None if faults else deviance + 2 * self.parameters
        self.bic = None if faults else deviance + ln(self.events) * self.parameters
        self.notes = tuple(self._notes(faults))

    def _faults(self) -> Iterator[str]:
        """Why the score is not the log of a probability that sums to 1 over all logs."""
        for name, variable in self.network.variables.items():
            shown = self._present[name].any() or name in self._evidence.soft
            if variable.bias and any(variable.bias):
                yield f"{quote(name)} has a `bias`"
            elif variable.is_input or not shown:
                continue
            elif variable.meaning:
                yield f"{quote(name)} is scored by its `meaning`"
            elif variable.weight != 1:
                yield f"{quote(name)} has a `weight` of {variable.weight:g}"
            elif variable.kind == "words":
                yield f"{quote(name)} counts overlapping tokens as if they were independent"
            elif variable.past and not self._only_of_inputs(name):
                yield f"{quote(name)} derives from what is already counted"

    def _only_of_inputs(self, name: str) -> bool:
        modelled = [each.name for each in self.network.variables.values() if not each.is_input]
        others = [each for each in modelled if each != name]
        return name not in engine.with_derived(self.network.structure.pasts, others)

    @cached_property
    def _censored(self) -> Evidence:
        return self._censor(self.network, self._reader, self._evidence, self._rows)

    @cached_property
    def _is_own_log(self) -> bool:
        """Whether the network was fitted to it. One that has no digest goes by the size alone."""
        training = self.network.training
        if not (training and training.events == self.events):
            return False
        return training.digest is None or training.digest == digest_of(self._evidence, self.network)

    def _notes(self, faults: str) -> Iterator[str]:
        if faults:
            yield (
                f"The score is no true likelihood, so there is no AIC or BIC: {faults}. "
                "Compare models on held-out users, with `evaluate`."
            )
        elif not self._is_own_log:
            yield "The network was not fitted to this log, which AIC and BIC assume."
        if not faults and any(v.effects or v.mixture for v in self.network.variables.values()):
            yield "Effects and mixtures are shrunk, yet count in full, so AIC and BIC are harsh."
        if self.network.approximate:
            yield "Inference is approximate, and so are these numbers."

    def __repr__(self) -> str:
        lines = [
            f"{self.network.name} on {self.events:,} events: log-likelihood "
            f"{self.log_likelihood:,.1f}, with {self.parameters:,} free "
            f"parameter{'s' * (self.parameters != 1)}."
        ]
        if self.aic is not None:
            lines.append(f"AIC {self.aic:,.1f} and BIC {self.bic:,.1f}; lower is better.")
        return "\n".join([*lines, *self.notes, "See also .intervals(name), .durations and .paths."])

    def _repr_html_(self) -> str:
        counts = self.parameters_by_variable.items()
        rows = "".join(f"<tr><td>{escape(name)}</td><td>{n:,}</td></tr>" for name, n in counts)
        return (
            f'<div class="tex2jax_ignore"><pre style="white-space:pre-wrap">{escape(repr(self))}'
            f"</pre><table><tr><th>variable</th><th>free parameters</th></tr>{rows}</table></div>"
        )

    @cached_property
    def durations(self) -> "pd.DataFrame":
        """A row for each state of each variable that lasts and can change.

        `events` and `seconds` are the mean length of a run of that state, and `brief` is the share
        of runs that last one event. Beside each is what the model expects, given the log's own gaps
        and parents. `exits` counts the runs that were seen to end.
        """
        import pandas as pd

        network, threads = self.network, self._censor.threads
        frames = [
            pd.DataFrame(durations_of(network, self._evidence, each, self._present, threads))
            for each in network.variables.values()
            if each.lasting and not (each.unchanging or each.is_input)
        ]
        if not frames:
            columns = "variable state exits events expected_events brief expected_brief"
            return pd.DataFrame(columns=columns.split())
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def paths(self) -> "pd.DataFrame":
        """The `probability`, given the events, of the path that `replay(mode="path")` gives.

        There is a row for each user, or for each session if nothing lasts a user. It has the keys
        of its first event, its `events`, and the `log_probability`, which does not underflow.
        """
        import pandas as pd

        runs, logs = path_log_probabilities(
            self.network, self._evidence, self._hidden, self._censor.threads
        )
        firsts, keys = self._rows[runs.rows[runs.starts[:-1]]], self._reader.key_columns
        wanted = ("user", "session", "time") if self.network.structure.sessions_apart else ("user",)
        columns: dict[str, Any] = {
            key: self._reader.log.arrow(keys[key]).take(firsts).to_pandas()
            for key in wanted
            if key in keys
        }
        found = {
            "events": np.diff(runs.starts),
            "probability": np.exp(logs),
            "log_probability": logs,
        }
        return pd.DataFrame(columns | found)

    @cached_property
    def _intervals(self) -> Intervals:
        by_rows = unit_of(self._reader, not engine.linking_events(self.network)) == ROW
        return Intervals(self.network, self._censored, self._hidden, by_rows, self._censor.threads)

    def intervals(self, name: str, level: float = 0.95) -> "pd.DataFrame":
        """Confidence intervals on a variable's tables or effects, and on its learnt forgetting.

        They allow for hidden states, and for a user's events being alike. They are what this log
        alone supports, widened by as far as a prior or shrinkage has pulled the estimate.

        Parameters
        ----------
        name
            The variable.
        level
            The share of such intervals that should hold the true value.

        Returns
        -------
        pandas.DataFrame
            A row for each number that is not `fixed`, with its `estimate`, `standard_error`, `low`
            and `high`. A table's row has its `part`, a column for each parent, and the `state`,
            token or parameter. An effect's has the `term`, `levels`, `state` and `per` of
            `Network.effects`.

        Raises
        ------
        UserModelError
            If the network was not fitted to this log, or the variable has no free table or effects.
        LogError
            If the log has only one user.
        TooLargeError
            If over 4,000 numbers are tied to the variable's, by effects or by hidden states.

        Examples
        --------
        >>> log = um.simulate(um.load("assistant"), users=30, events=20)
        >>> network = um.Network.from_dict({"variables": {"action": {"role": "action"}}})
        >>> list(um.diagnose(um.fit(network, log), log).intervals("action"))
        ['part', 'state', 'estimate', 'standard_error', 'low', 'high']
        """
        name = self.network[name].name
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise UserModelError(f"level is a share between 0 and 1, such as 0.95, not {level}.")
        if not self._is_own_log:
            raise UserModelError(
                "Intervals say how far a fit may be from the truth, and the network was not fitted "
                f"to these {self.events:,} events. Give `diagnose` the log and the `hide` that "
                "`fit` had, and not a copy whose numbers or times were rounded."
            )
        return self._intervals.frame(name, level)


def diagnose(
    network: Network,
    log: TableSource,
    *,
    hide: str | Iterable[str] | None = None,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
) -> Diagnosis:
    """Say how sure a model is: AIC and BIC, intervals, durations, and its paths' probabilities.

    Give it the log and the options that `fit` had. The whole log is held in memory.

    Parameters
    ----------
    network
        A network that has its numbers.
    log
        The events: a pandas, Polars or Arrow table; or a file, folder or pattern.
    hide
        Variables whose columns are not read.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.
    threads
        The number of threads, by default one a core. Results do not depend on it.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.

    Returns
    -------
    Diagnosis
        Its `parameters`, `log_likelihood`, `aic` and `bic`; and the tables `durations`, `paths` and
        `intervals(name)`, which are worked out when first used. `aic` and `bic` are None if the
        score is no true likelihood, and `notes` then says why.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> found = um.diagnose(network, um.simulate(network, users=10, events=20), hide="query")
    >>> found.aic < found.bic, len(found.paths)
    (True, 10)
    """
    check_network(network).check_fitted()
    hidden = network.named(hide)
    with open_dataset(network, log, _ALL_AT_ONCE, users, sessions) as dataset:
        reader = Reader(dataset.network, dataset.parts[0].load(), hidden)
        evidence = encode(dataset.network, reader, threads)
        censor = Censor(end_of(reader), on_impossible, threads)
        return Diagnosis(dataset.network, reader, evidence, censor)
