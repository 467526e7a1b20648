"""The two routes that take events, apart from HTTP."""

import re
from time import monotonic
from typing import Any

from usermodel.errors import ImpossibleEventError, LogError, StoreError, UserModelError
from usermodel.server import segment
from usermodel.server.bodies import as_json, check_batch
from usermodel.server.metrics import Beliefs
from usermodel.server.service import Service, answer, logger
from usermodel.tracking.arrivals import Arrival, arrivals_of

Arrivals = list[Arrival | UserModelError]
# An event's beliefs and log-likelihood if it counted, None if it was passed over, or its refusal.
_Fate = tuple[Beliefs, float] | UserModelError | None
_ACCEPTED = {"accepted": True}
_HINT = re.compile(r" (Did you mean|Choose from) .*", re.DOTALL)
_QUIET = 10.0  # seconds between two refusals in the log


def _refusal(error: UserModelError, may_read: bool) -> dict[str, Any]:
    """That an event is impossible would tell what is believed, and a hint what others have done."""
    if may_read:
        return {"error": str(error)}
    if isinstance(error, ImpossibleEventError):
        return _ACCEPTED
    if isinstance(error, StoreError):
        return {"error": "the event could not be stored."}
    return {"error": _HINT.sub("", str(error))}


class Intake:
    """Each route gives a status and a body."""

    def __init__(self, service: Service) -> None:
        self._service, self._logged = service, -_QUIET

    def _take(
        self, arrivals: Arrivals, may_read: bool, answers: bool
    ) -> tuple[list[Any], list[_Fate]]:
        results, fates = list[Any](), list[_Fate]()
        for outcome in self._service.tracker._receive(arrivals, stops=False):
            if isinstance(outcome, UserModelError):
                results.append(_refusal(outcome, may_read))
                fates.append(outcome)
                continue
            user, belief, counted = outcome
            results.append(result := answer(user, belief) if answers else _ACCEPTED)
            beliefs: Any = result["belief"] if answers else counted and belief.to_dict()
            fates.append((beliefs, belief.log_likelihood) if counted else None)
        return results, fates

    def _note(self, fates: list[_Fate]) -> None:
        metrics = self._service.metrics
        for fate in fates:
            if isinstance(fate, tuple):
                metrics.counted(*fate)
            elif fate is None:
                metrics.passed_over()
            else:
                metrics.refused(fate)

    async def events(self, body: Any, key: str, may_read: bool, brief: bool) -> tuple[int, bytes]:
        """With an idempotency `key`, an event that has no id gets one from its place."""
        rows = body if type(body) is list else [body]
        check_batch(rows)

        def work() -> tuple[int, bytes, list[_Fate]]:
            results, fates = self._take(self._arrivals(rows, key), may_read, may_read)
            if rows is body:
                return 200, as_json(results), fates
            refused = 409 if isinstance(fates[0], StoreError) else 422
            return refused if "error" in results[0] else 200, as_json(results[0]), fates

        status, text, fates = await self._service.run(work, brief=brief)
        self._note(fates)
        return status, text

    def _arrivals(self, rows: list[Any], key: str) -> Arrivals:
        reader = self._service.tracker._live.reader
        arrivals = arrivals_of(reader, (row if type(row) is dict else {} for row in rows))
        for place, (row, arrival) in enumerate(zip(rows, arrivals, strict=True)):
            if type(row) is not dict:
                arrivals[place] = LogError("an event is a JSON object.")
            elif key and isinstance(arrival, Arrival) and not reader.has_id(row):
                arrivals[place] = arrival._replace(id=f"{place} {key}")
        return arrivals

    async def batch(self, body: Any, may_read: bool, brief: bool) -> tuple[int, bytes]:
        """Segment's clients send a batch again after a 5xx, and drop it after any other answer."""
        messages = segment.messages_of(body)

        def work() -> tuple[list[Any], list[_Fate]]:
            reader = self._service.tracker._live.reader
            return self._take([segment.arrival_of(reader, m) for m in messages], may_read, False)

        results, fates = await self._service.run(work, brief=brief)
        self._note(fates)
        errors = [each for each in fates if isinstance(each, UserModelError)]
        if errors and monotonic() > self._logged + _QUIET:  # those clients show no answer
            self._logged = monotonic()
            logger.warning("A batch had %d refused messages. The first: %s", len(errors), errors[0])
        refused = [{"index": n} | each for n, each in enumerate(results) if "error" in each]
        stored = not any(isinstance(each, StoreError) for each in errors)
        return 200 if stored else 503, as_json({"success": stored, "refused": refused})
