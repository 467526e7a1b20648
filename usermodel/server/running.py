"""Running the application under uvicorn, in one process or several."""

import json
import os
import signal
from dataclasses import asdict, replace
from tempfile import TemporaryDirectory
from typing import Any

from usermodel.extras import need
from usermodel.server.settings import Settings

_SETTINGS = "USERMODEL_SERVER_SETTINGS"
_DRAIN, _START = 30, 120  # seconds


def worker_app() -> Any:
    from usermodel.server.app import make_app

    return make_app(Settings(**json.loads(os.environ[_SETTINGS])))


def serve(settings: Settings) -> None:
    """Return once SIGTERM or SIGINT has come, and the requests under way are answered."""
    uvicorn, *_ = (need(name, "server") for name in ("uvicorn", "fastapi", "prometheus_client"))
    options = {
        "host": settings.host,
        "port": settings.port,
        "access_log": False,  # paths hold users' ids
        "proxy_headers": False,
        "server_header": False,
        "ws": "none",
        "timeout_keep_alive": 75,  # longer than load balancers keep theirs
        "timeout_graceful_shutdown": _DRAIN,
    }
    if settings.workers == 1:
        from usermodel.server.app import make_app

        app = make_app(settings)
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again when it is done
        return uvicorn.run(app, workers=1, **options)
    settings.open_tracker().close()  # so that a mistake is told once, and plainly
    with TemporaryDirectory(prefix="usermodel-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[_SETTINGS] = json.dumps(asdict(replace(settings, shared=folder)))
        return uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            workers=settings.workers,
            timeout_worker_healthcheck=_START,
            **options,
        )
