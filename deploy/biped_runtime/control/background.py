"""Writes that may block, kept out of the control loop."""

import queue
import threading
from typing import Any, Callable, Optional


class Background:
    """Passes items to `write`, in order, on a thread of its own."""

    def __init__(self, write: Callable[[Any], Any]) -> None:
        self.error: Optional[OSError] = None  # the latest write that failed
        self._write = write
        self._queue: queue.Queue = queue.Queue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, item: Any) -> None:
        self._queue.put(item)

    def close(self, timeout_s: Optional[float] = None) -> None:
        """Waits for the items that are left."""
        self._queue.put(None)
        self._thread.join(timeout_s)

    def _run(self) -> None:
        for item in iter(self._queue.get, None):
            try:
                self._write(item)
            except OSError as error:
                self.error = error
