"""The application: its routes about the server as a whole, and its life."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

import usermodel
from usermodel.errors import StoreError, UserModelError
from usermodel.server import user_routes
from usermodel.server.access import Access
from usermodel.server.bodies import Refusal
from usermodel.server.gate import BATCH, EVENTS, Gate, explained
from usermodel.server.reference import page_of
from usermodel.server.replies import Served, json_reply, reply
from usermodel.server.service import Service
from usermodel.server.settings import Settings

router = APIRouter()
_Row = dict[str, Any]


def _events(
    rows: Annotated[_Row | list[_Row], Body()],
    idempotency_key: Annotated[str | None, Header()] = None,
) -> None:
    """Take a log's row, or a list of them. Each gives a user, belief and decisions, or an error."""


def _batch(batch: Annotated[list[_Row], Body(embed=True)]) -> None:
    """Take messages in Segment's tracking format."""


@router.get("/v1/users")
async def users(service: Served) -> Response:
    """Everyone on whom something is held."""
    return await reply(service, service.tracker.users)


@router.post("/v1/expire")
async def expire(service: Served, idle: str | None = None, now: str | None = None) -> Response:
    """Remove ended sessions, and users who have been idle for an age such as 90d."""
    return await reply(service, lambda: service.tracker.expire(idle, now=now)._asdict())


@router.post("/v1/purge")
async def purge(service: Served) -> Response:
    """Drop the beliefs about variables that this network does not have."""
    return await reply(service, lambda: {"users": service.tracker.purge()})


@router.post("/v1/reload")
async def reload(service: Served) -> Response:
    """Read the network's file again. If it is refused, the old network goes on."""
    await service.reload()
    return json_reply({"reloaded": True})


@router.get("/health")
async def health(service: Served) -> Response:
    """200 if the store answers, and else 503."""
    try:
        await service.run(service.tracker.account, "health")
    except StoreError:
        return json_reply({"ready": False}, 503)
    return json_reply({"ready": True})


@router.get("/metrics")
async def metrics(service: Served) -> Response:
    """Rates, refusals, latency, the mix of beliefs and the log-likelihood, for Prometheus."""
    return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def docs(request: Request) -> Response:
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    return HTMLResponse(page_of(request.app.openapi()), headers={"content-security-policy": policy})


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, problem = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif isinstance(error, HTTPException):
        status, problem = error.status_code, f"{error.detail}. See /docs."
    else:
        status, problem = explained(error, Access.FULL)
    return json_reply({"error": problem}, status)


def make_app(settings: Settings) -> Gate:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        hung_up = asyncio.Event()
        with suppress(AttributeError, RuntimeError, ValueError):  # no signals here
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
        gc.freeze()  # or each full collection would hold requests up to search the libraries
        keeping_up = asyncio.create_task(service.keep_up(hung_up))
        yield
        keeping_up.cancel()
        service.close()

    # FastAPI's own pages would run another site's scripts with access to everyone's beliefs.
    routes = FastAPI(
        title="usermodel",
        version=usermodel.__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    routes.state.service = service
    for path, described in ((EVENTS, _events), (BATCH, _batch)):  # the gate answers these
        routes.post(path, name=described.__name__.strip("_"))(described)
    routes.include_router(user_routes.router)
    routes.include_router(router)
    for kind in (UserModelError, Refusal, RequestValidationError, HTTPException):
        routes.add_exception_handler(kind, _refused)
    return Gate(service, routes)
