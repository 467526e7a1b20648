"""A FastAPI application that embeds a tracker with a store.

    pip install fastapi uvicorn
    uvicorn --factory examples.web_app:make_app --workers 2

The workers share one store. There is no login here: a real host takes the user from its own, and
never from the request's path.
"""

from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse

import usermodel as um


def make_app(store="beliefs.db"):
    tracker = um.Tracker(um.load("assistant"), store=store)

    @asynccontextmanager
    async def lifespan(app):
        with tracker:
            yield

    app = FastAPI(lifespan=lifespan)

    @app.exception_handler(um.LogError)
    def refuse(request, error):
        return JSONResponse({"error": str(error)}, status_code=422)

    @app.post("/users/{user}/events")
    def observe(user: str, event: dict[str, Any]):
        belief = tracker.observe(user, event)
        return {"goal": belief["goal"], "help": belief.decide("help")}

    @app.get("/users/{user}")
    def export(user: str):
        return tracker.export(user)

    @app.delete("/users/{user}", status_code=204)
    def forget(user: str):
        tracker.forget(user)

    return app
