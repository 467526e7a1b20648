"""What every request passes: access, limits, errors as JSON, and timing."""

from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from usermodel.errors import StoreError, UnavailableError, UserModelError
from usermodel.server import bodies
from usermodel.server.access import Access, access_by, access_of, denial
from usermodel.server.bodies import Headers, Refusal
from usermodel.server.intake import Intake
from usermodel.server.service import Service, logger

EVENTS, BATCH = "/v1/events", "/v1/batch"
_OPEN = ("/health", "/docs", "/openapi.json")  # they tell nothing of people, nor of the network
_BRIEF = 2000  # bytes


class Gate:
    """It answers the routes that take events itself, as routing would cost more than an event."""

    def __init__(self, service: Service, routes: ASGIApp) -> None:
        self.service, self._routes, self._intake = service, routes, Intake(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        start, headers, path = perf_counter(), dict(scope["headers"]), scope["path"]
        takes_events, access = scope["method"] == "POST" and path in (EVENTS, BATCH), Access.NONE
        try:
            access = access_of(self.service.settings, headers)
            if takes_events:
                status, body = await self._take(path, access, headers, receive)
                await bodies.respond(send, status, body)
            else:
                status = await self._route(scope, access, headers, receive, send)
        except (Refusal, UserModelError) as error:
            status, problem = explained(error, access)
            await bodies.respond(send, status, bodies.as_json({"error": problem}))
        route = path if takes_events else getattr(scope.get("route"), "path", "other")
        return self.service.metrics.request(route, status, perf_counter() - start)

    async def _take(
        self, path: str, access: Access, headers: Headers, receive: Receive
    ) -> tuple[int, bytes]:
        keyed = path == BATCH and b"authorization" not in headers  # as some of Segment's clients do
        if access is Access.NONE and not keyed:
            raise denial(access)
        body = bodies.parse(headers, text := await bodies.read_body(headers, receive))
        if access is Access.NONE and isinstance(body, dict):
            access = access_by(self.service.settings, body.get("writeKey", ""))
        if access is Access.NONE:
            raise denial(access)
        may_read, brief = access is Access.FULL, len(text) < _BRIEF
        if path == BATCH:
            return await self._intake.batch(body, may_read, brief)
        key = headers.get(b"idempotency-key", b"").decode("latin-1")
        return await self._intake.events(body, key, may_read, brief)

    async def _route(
        self, scope: Scope, access: Access, headers: Headers, receive: Receive, send: Send
    ) -> int:
        if access is not Access.FULL and scope["path"] not in _OPEN:
            raise denial(access)
        status, text = [500], await bodies.read_body(headers, receive)
        if text:
            bodies.parse(headers, text)

        async def replay() -> Message:
            return {"type": "http.request", "body": text}

        async def noting(message: Message) -> None:
            status[0] = message.get("status", status[0])
            await send(message)

        scope["path"] = scope["raw_path"].decode("latin-1")  # an id may hold an escaped slash
        await self._routes(scope, replay, noting)
        return status[0]


def explained(error: Any, access: Access) -> tuple[int, str]:
    if isinstance(error, Refusal):
        return error.status, error.problem
    if isinstance(error, UnavailableError):
        logger.error("%s", error)
        return 503, str(error) if access is Access.FULL else "The store is not available."
    return 409 if isinstance(error, StoreError) else 422, str(error)
