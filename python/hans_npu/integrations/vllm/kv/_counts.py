"""What a rank counts, for vLLM's metrics."""

import collections
import threading

MEANINGS = {
    "host_hits": "Blocks loaded from host memory",
    "folder_hits": "Blocks loaded from the folder",
    "blocks_stored": "Blocks compressed and stored",
    "bytes_stored": "Their compressed bytes",
    "bytes_saved": "The bytes that compressing them saved",
    "host_evictions": "Blocks that made room in host memory",
    "folder_evictions": "Blocks that made room in the folder",
    "load_failures": "Loads that met a missing or damaged block, which the engine then computed",
    "save_failures": "Blocks that could not be stored, or not be written to the folder",
}


class Counts:
    def __init__(self) -> None:
        self._counts: collections.Counter[str] = collections.Counter()
        self._lock = threading.Lock()

    def add(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def take(self) -> dict[str, int]:
        """What was counted since the last call, but for zeros."""
        with self._lock:
            counts, self._counts = self._counts, collections.Counter()
        return dict(+counts)
