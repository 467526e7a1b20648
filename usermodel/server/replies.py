"""What the routes share: their arguments' types, and their answers."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Path, Query, Request, Response
from pydantic import AfterValidator

from usermodel.errors import check_choice
from usermodel.server.bodies import as_json
from usermodel.server.service import Service


def _unescaped(segment: str) -> str:
    return unquote_to_bytes(segment.encode("latin-1")).decode()


async def _service(request: Request) -> Service:
    """Every route asks for it, so this is also where a misspelt argument is refused."""
    route = request.scope["route"]
    operation = request.app.openapi()["paths"][route.path][request.method.lower()]
    known = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    for name in request.query_params:
        check_choice("an argument of this route", name, known)
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
User = Annotated[str, Path(description="The id, percent-encoded."), AfterValidator(_unescaped)]
Name = Annotated[str, Path(), AfterValidator(_unescaped)]
At = Annotated[str | None, Query(description="A later time, in ISO form or as Unix time.")]
Session = Annotated[str | None, Query(description="By default, the user's latest.")]


def json_reply(content: Any, status: int = 200) -> Response:
    headers = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
    return Response(as_json(content), status, headers, "application/json")


async def reply(service: Service, work: Callable[[], Any]) -> Response:
    return await service.run(lambda: json_reply(work()))
