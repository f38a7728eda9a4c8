"""Records in host memory, of which the least recently used make room."""

import collections
import threading

from hans_npu._core import LastingBlock
from hans_npu.integrations.vllm.kv._counts import Counts

# A key, its entry, the record's object and its rounding to a cache line, as the system counts them.
ENTRY_BYTES = 320


class HostStore:
    def __init__(self, capacity: int, counts: Counts) -> None:
        self._capacity, self._counts = capacity, counts
        self._records: collections.OrderedDict[bytes, LastingBlock] = collections.OrderedDict()
        self._used = 0
        self._lock = threading.Lock()

    def __contains__(self, key: bytes) -> bool:
        return key in self._records

    def get(self, key: bytes) -> LastingBlock | None:
        """Counts as a use."""
        with self._lock:
            if key in self._records:
                self._records.move_to_end(key)
            return self._records.get(key)

    def put(self, key: bytes, record: LastingBlock) -> None:
        size = len(record) + ENTRY_BYTES
        with self._lock:
            if key in self._records or size > self._capacity:
                return
            while self._used + size > self._capacity:
                self._used -= len(self._records.popitem(last=False)[1]) + ENTRY_BYTES
                self._counts.add("host_evictions")
            self._records[key] = record
            self._used += size

    def discard(self, key: bytes) -> None:
        with self._lock:
            if key in self._records:
                self._used -= len(self._records.pop(key)) + ENTRY_BYTES

    def clear(self) -> None:
        with self._lock:
            self._records.clear()
            self._used = 0
