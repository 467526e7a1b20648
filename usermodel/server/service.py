"""A tracker in an event loop: its slow calls on threads, and its network kept fresh."""

import asyncio
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from usermodel.errors import UserModelError
from usermodel.results.belief import Belief
from usermodel.server.metrics import Metrics
from usermodel.server.settings import Settings
from usermodel.tracking.stores.opening import is_url
from usermodel.tracking.stores.protocol import Result
from usermodel.tracking.tracker import Tracker
from usermodel.whole_files import whole_file

logger = logging.getLogger("uvicorn.error")
_THREADS = 8  # and so connections to a database
_TICK = 0.5  # seconds


def answer(user: str, belief: Belief) -> dict[str, Any]:
    return {"user": user, "belief": belief.to_dict(), "decisions": belief.decisions()}


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._stamp = settings, self._latest_stamp(settings)
        self.tracker, self.metrics = settings.open_tracker(), Metrics()
        self.metrics.use(self.tracker.network)
        self._threads, self._busy = ThreadPoolExecutor(_THREADS), 0
        self._is_local = not is_url(settings.store)
        self._reloading = asyncio.Lock()
        answer("", Tracker(self.tracker.network).belief("anyone"))  # which loads the kernels

    async def run(self, work: Callable[..., Result], *given: Any, brief: bool = False) -> Result:
        """Work that is `brief`, and waits for no other machine, is not worth a thread."""
        if brief and self._is_local and not self._busy:
            return work(*given)
        self._busy += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *given)
        finally:
            self._busy -= 1

    @staticmethod
    def _latest_stamp(settings: Settings) -> bytes:
        path = Path(settings.shared or "", "reload")
        return path.read_bytes() if settings.shared and path.exists() else b""

    async def reload(self, tell_others: bool = True) -> None:
        """Read the network again. If that fails, the old one goes on."""
        async with self._reloading:
            try:
                await self.run(lambda: self.tracker.swap(self.settings.read_network()))
            except UserModelError as error:
                self.metrics.reloads.labels("refused").inc()
                logger.error("The network was not reloaded: %s", error)
                raise
            self.metrics.reloads.labels("taken").inc()
            self.metrics.use(self.tracker.network)
            logger.info("The network was reloaded.")
            if tell_others and self.settings.shared:
                self._stamp = os.urandom(8)
                with whole_file(Path(self.settings.shared, "reload"), durable=False) as draft:
                    Path(draft).write_bytes(self._stamp)

    async def keep_up(self, hung_up: asyncio.Event) -> None:
        """Reload on SIGHUP or after another worker has, and let other workers see our metrics."""
        while True:
            await asyncio.sleep(_TICK)
            self.metrics.flush()
            stamp, self._stamp = self._stamp, self._latest_stamp(self.settings)
            if hung_up.is_set() or stamp != self._stamp:
                hung_up.clear()
                await asyncio.gather(self.reload(tell_others=False), return_exceptions=True)

    def close(self) -> None:
        self._threads.shutdown()
        self.tracker.close()
