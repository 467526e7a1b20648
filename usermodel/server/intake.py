"""The two routes that take events, apart from HTTP."""

import re
from functools import partial
from time import monotonic
from typing import Any

from usermodel.errors import ImpossibleEventError, LogError, StoreError, UserModelError
from usermodel.events.rows.fields import EventReader
from usermodel.server import segment
from usermodel.server.bodies import as_json, check_batch
from usermodel.server.metrics import Beliefs
from usermodel.server.service import Service, answer, logger
from usermodel.tracking.arrivals import Arrival, Read, arrivals_of
from usermodel.tracking.ids import user_of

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


def _arrivals(key: str, reader: EventReader, rows: list[Any]) -> Arrivals:
    arrivals = arrivals_of(reader, (row if type(row) is dict else {} for row in rows))
    for place, (row, arrival) in enumerate(zip(rows, arrivals, strict=True)):
        if type(row) is not dict:
            arrivals[place] = LogError("an event is a JSON object.")
        elif key and isinstance(arrival, Arrival) and not reader.has_id(row):
            arrivals[place] = arrival._replace(id=f"{place} {key}")
    return arrivals


class Intake:
    """Each route gives a status and a body."""

    def __init__(self, service: Service) -> None:
        self._service, self._logged = service, -_QUIET

    def _take(
        self, rows: list[Any], read: Read, plain: bool, may_read: bool, answers: bool
    ) -> tuple[list[Any], list[_Fate]]:
        results, fates, tracker = list[Any](), list[_Fate](), self._service.tracker
        usual, others = tracker._receive(rows, read, stops=False, plain=plain)
        key = tracker.network.log.users[0]
        for number, found in enumerate(usual):
            outcome = others.get(number) or (user_of(rows[number][key]), found, True)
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
            results, fates = self._take(rows, partial(_arrivals, key), not key, may_read, may_read)
            if rows is body:
                return 200, as_json(results), fates
            refused = 409 if isinstance(fates[0], StoreError) else 422
            return refused if "error" in results[0] else 200, as_json(results[0]), fates

        status, text, fates = await self._service.run(work, brief=brief)
        self._note(fates)
        return status, text

    async def batch(self, body: Any, may_read: bool, brief: bool) -> tuple[int, bytes]:
        """Segment's clients send a batch again after a 5xx, and drop it after any other answer."""
        messages = segment.messages_of(body)

        def work() -> tuple[list[Any], list[_Fate]]:
            return self._take(messages, segment.arrivals_of, False, may_read, False)

        results, fates = await self._service.run(work, brief=brief)
        self._note(fates)
        errors = [each for each in fates if isinstance(each, UserModelError)]
        if errors and monotonic() > self._logged + _QUIET:  # those clients show no answer
            self._logged = monotonic()
            logger.warning("A batch had %d refused messages. The first: %s", len(errors), errors[0])
        refused = [{"index": n} | each for n, each in enumerate(results) if "error" in each]
        stored = not any(isinstance(each, StoreError) for each in errors)
        return 200 if stored else 503, as_json({"success": stored, "refused": refused})
