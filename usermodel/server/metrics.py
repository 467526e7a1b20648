"""What a server tells Prometheus. No label holds anything that a request gave."""

import os
from collections.abc import Iterable

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from usermodel.errors import ImpossibleEventError, StoreError, UserModelError
from usermodel.model.network import Network

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_RECENT = 1000  # events, over which the recent log-likelihood and beliefs fade
_MOST_STATES = 100  # of a variable whose mix is given
_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)

Beliefs = dict[str, dict[str, float]]


class Metrics:
    """Only the event loop calls it. Events are tallied, and reach the library on `flush`."""

    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        if SHARED_FOLDER not in os.environ:
            prometheus.ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"usermodel_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> prometheus.Gauge:
            return prometheus.Gauge(
                f"usermodel_{name}", text, labels, registry=registry, multiprocess_mode="mostrecent"
            )

        self._events = counter("events", "Events taken, by whether they counted.", "outcome")
        self._refusals = counter("refusals", "Events refused.", "reason")
        self._mix = counter("belief", "Probability, summed over events.", "variable", "state")
        self._recent_mix = gauge("recent_belief", "Recent mean probability.", "variable", "state")
        self._likelihood = gauge("log_likelihood", "Mean of an event, in nats.", "of")
        self.reloads = counter("reloads", "Tries at taking the network afresh.", "outcome")
        self._seconds = prometheus.Histogram(
            "usermodel_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._timers: dict[tuple[str, int], prometheus.Histogram] = {}
        self._passed_over, self._beliefs = 0, list[Beliefs]()
        self._log_likelihood = 0.0
        # By variable and state, and for the log-likelihood: a mean, and the events behind it.
        self._recent: dict[tuple[str, ...], tuple[float, float]] = {}

    def use(self, network: Network) -> None:
        """Recent figures start afresh under another network."""
        self.flush()
        self._recent.clear()
        fitted = network.training.log_likelihood if network.training else None
        self._likelihood.labels("fitting").set(float("nan") if fitted is None else fitted)

    def request(self, route: str, status: int, seconds: float) -> None:
        if (key := (route, status)) not in self._timers:
            self._timers[key] = self._seconds.labels(*key)
        self._timers[key].observe(seconds)

    def counted(self, beliefs: Beliefs, log_likelihood: float) -> None:
        self._beliefs.append(beliefs)
        self._log_likelihood += log_likelihood
        if len(self._beliefs) >= _RECENT // 4:
            self.flush()

    def passed_over(self) -> None:
        self._passed_over += 1

    def refused(self, error: UserModelError) -> None:
        reason = "impossible" if isinstance(error, ImpossibleEventError) else "invalid"
        self._refusals.labels("store" if isinstance(error, StoreError) else reason).inc()

    def flush(self) -> None:
        beliefs, self._beliefs = self._beliefs, []
        self._events.labels("counted").inc(len(beliefs))
        self._events.labels("passed_over").inc(self._passed_over)
        self._passed_over = 0
        if not beliefs:
            return
        self._likelihood.labels("recent").set(self._faded((), self._log_likelihood, len(beliefs)))
        self._log_likelihood = 0.0
        for name, latest in beliefs[-1].items():
            rows: Iterable[Iterable[float]] = [b[name].values() for b in beliefs if name in b]
            for state, column in zip(latest, zip(*rows, strict=False), strict=False):
                if len(latest) <= _MOST_STATES:
                    self._mix.labels(name, state).inc(total := sum(column))
                    mean = self._faded((name, state), total, len(column))
                    self._recent_mix.labels(name, state).set(mean)

    def _faded(self, key: tuple[str, ...], total: float, count: int) -> float:
        mean, events = self._recent.get(key, (0.0, 0.0))
        events *= (1 - 1 / _RECENT) ** count
        self._recent[key] = (mean * events + total) / (events + count), events + count
        return self._recent[key][0]

    def text(self) -> bytes:
        """Those of all the server's workers."""
        self.flush()
        registry = self._registry
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(registry := prometheus.CollectorRegistry())
        return prometheus.generate_latest(registry)
