"""A rank's half: it holds the stores, and moves blocks while the engine goes on."""

import collections
import contextvars
import hashlib
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import torch

from hans_npu._core import CorruptDataError, LastingBlock
from hans_npu.integrations.vllm.kv._caches import Caches
from hans_npu.integrations.vllm.kv._coder import Coder
from hans_npu.integrations.vllm.kv._counts import Counts
from hans_npu.integrations.vllm.kv._folder import FolderStore
from hans_npu.integrations.vllm.kv._host import HostStore
from hans_npu.integrations.vllm.kv._messages import Answers, Blocks, Orders, Rank
from hans_npu.integrations.vllm.kv._options import Options

# Under vLLM's logger, which has a handler.
_log = logging.getLogger("vllm.hans_npu")
_Result = TypeVar("_Result")
# Blocks move in batches of at most this share of `staging_bytes`.
_BATCHES = 8
# With nothing to compute, the engine would spin on a load, and hold the GIL while it did.
_IDLE_WAIT_SECONDS = 0.05


class Worker:
    def __init__(
        self, number: int, layout: str, caches: Caches, coder: Coder, options: Options
    ) -> None:
        self._number, self._rank = number, Rank(layout, 0)
        self._caches, self._coder = caches, coder
        self.counts = Counts()
        self._host = HostStore(options.host_bytes, self.counts)
        self._folder = None
        if options.folder is not None:
            self._folder = FolderStore(
                options.folder, options.folder_bytes, options.share_with_group, self.counts
            )
        self._batch = max(options.staging_bytes // _BATCHES // caches.block_bytes, 1)
        self._most_staged = options.staging_bytes // caches.block_bytes - self._batch
        self._device: Any = torch.get_device_module(caches.device)
        self._stream = self._device.Stream()
        # In order, so that a load finds whatever was saved before it.
        self._coding = ThreadPoolExecutor(1, "hans-kv")
        self._writing = ThreadPoolExecutor(1, "hans-kv-folder")
        self._staged: collections.deque[tuple[Future[None], int]] = collections.deque()
        self._being_coded: set[bytes] = set()
        self._unwritten: dict[bytes, LastingBlock] = {}
        self._most_unwritten = max(self._most_staged, self._batch) * 4
        self._loads: dict[str, Future[list[int]]] = {}
        self._complaints: set[str] = set()

    def weights_may_have_changed(self) -> None:
        self._rank = self._rank._replace(updates=self._rank.updates + 1)
        self._host.clear()

    def answer(self, orders: Orders) -> Answers:
        if not self._is_current(orders):
            return Answers({self._number: self._rank}, dict.fromkeys(orders.lookups, 0))
        found = {}
        for lookup, keys in orders.lookups.items():
            missing = (at for at, key in enumerate(keys) if not self._has(self._own(key)))
            found[lookup] = next(missing, len(keys))
        return Answers({}, found)

    def start_loads(self, orders: Orders) -> None:
        for request, (keys, ids) in orders.loads.items():
            own = list(map(self._own, keys)) if self._is_current(orders) else []
            self._loads[request] = self._on_our_stream(self._load, Blocks(own, ids))

    def finished_loads(self, idle: bool) -> tuple[set[str], set[int]]:
        """The requests whose loads have ended, and those of their blocks that were not loaded."""
        if idle:
            wait(self._loads.values(), _IDLE_WAIT_SECONDS, "FIRST_COMPLETED")
        ended = {request for request, load in self._loads.items() if load.done()}
        return ended, {block for request in ended for block in self._loads.pop(request).result()}

    def save(self, orders: Orders) -> None:
        """The blocks are copied in the engine's own order of work, so it may reuse them at once."""
        if not self._is_current(orders):
            return
        new = {}
        for keys, ids in orders.saves:
            for key, block in zip(map(self._own, keys), ids, strict=True):
                if key in self._being_coded or key in self._unwritten:
                    continue
                record = self._host.get(key)
                if record is None:
                    new[key] = block
                elif self._folder is not None:
                    self._write_later(key, record)
        keys, ids = list(new), list(new.values())
        for at in range(0, len(keys), self._batch):
            self._stage(keys[at : at + self._batch], ids[at : at + self._batch])
        if orders.used:
            self._coding.submit(self._touch, list(map(self._own, orders.used)))

    def flush(self) -> None:
        """Wait until all that was saved is in the folder."""
        for executor in (self._coding, self._writing):
            executor.submit(bool).result()

    def close(self) -> None:
        self._coding.shutdown()
        self._writing.shutdown()

    def _is_current(self, orders: Orders) -> bool:
        return orders.ranks.get(self._number) == self._rank

    def _own(self, key: bytes) -> bytes:
        return hashlib.sha256(key + b"rank %d" % self._number).digest()

    def _has(self, key: bytes) -> bool:
        # In the order in which a block passes through them.
        places = (self._being_coded, self._host, self._unwritten, self._folder)
        return any(place is not None and key in place for place in places)

    def _on_our_stream(self, job: Callable[..., _Result], *arguments: Any) -> Future[_Result]:
        """After what the engine has asked of the device so far."""
        ready = self._device.Event()
        ready.record()

        def run() -> _Result:
            self._device.set_device(self._caches.device)
            ready.synchronize()
            with torch.inference_mode(), self._device.stream(self._stream):
                try:
                    return job(*arguments)
                finally:
                    done = self._device.Event()
                    done.record()
                    done.synchronize()

        return self._coding.submit(contextvars.copy_context().run, run)

    def _stage(self, keys: list[bytes], ids: list[int]) -> None:
        staged = self._staged
        while staged and (staged[0][0].done() or sum(n for _, n in staged) > self._most_staged):
            staged.popleft()[0].result()
        try:
            parts = self._caches.gather(ids)
        except torch.OutOfMemoryError as error:
            return self._complain("save_failures", error, len(keys))
        self._being_coded.update(keys)
        staged.append((self._on_our_stream(self._store, keys, parts), len(keys)))

    def _store(self, keys: list[bytes], parts: list[torch.Tensor]) -> None:
        try:
            for key, record in zip(keys, self._coder.encode(parts), strict=True):
                self._host.put(key, record)
                self.counts.add("blocks_stored")
                self.counts.add("bytes_stored", len(record))
                self.counts.add("bytes_saved", max(self._caches.block_bytes - len(record), 0))
                if self._folder is not None:
                    self._write_later(key, record)
        except (MemoryError, torch.OutOfMemoryError) as error:
            self._complain("save_failures", error, len(keys))
        finally:
            self._being_coded.difference_update(keys)

    def _write_later(self, key: bytes, record: LastingBlock) -> None:
        assert self._folder is not None
        if key in self._folder:
            return
        if len(self._unwritten) >= self._most_unwritten:
            return self._complain("save_failures", TimeoutError("the folder is too slow"))
        self._unwritten[key] = record
        self._writing.submit(self._write, self._folder, key, record)

    def _write(self, folder: FolderStore, key: bytes, record: LastingBlock) -> None:
        try:
            folder.put(key, record)
        except OSError as error:
            self._complain("save_failures", error)
        finally:
            self._unwritten.pop(key, None)

    def _touch(self, keys: list[bytes]) -> None:
        for key in keys:
            self._host.get(key)
        if self._folder is not None:
            self._writing.submit(self._folder.touch, keys)

    def _load(self, blocks: Blocks) -> list[int]:
        """Returns the blocks from the first that could not be loaded."""
        loaded = 0
        try:
            while loaded < len(blocks.keys):
                keys = blocks.keys[loaded : loaded + self._batch]
                parts, count = self._caches.empty(len(keys)), 0
                try:
                    for key in keys:
                        self._decode(key, [part[count] for part in parts])
                        count += 1
                finally:
                    ids = blocks.ids[loaded : loaded + count]
                    self._caches.scatter([part[:count] for part in parts], ids)
                    loaded += count
        except (KeyError, OSError, CorruptDataError, MemoryError, torch.OutOfMemoryError) as error:
            self._complain("load_failures", error)
        return blocks.ids[loaded:]

    def _decode(self, key: bytes, rows: list[torch.Tensor]) -> None:
        record, source = self._host.get(key) or self._unwritten.get(key), "host_hits"
        try:
            if record is None and self._folder is not None:
                record, source = self._folder.get(key, self._coder.most_bytes), "folder_hits"
            if record is None:
                raise KeyError("a block was evicted after it was looked up")
            self._coder.decode(record, rows)
        except CorruptDataError:
            self._host.discard(key)
            if self._folder is not None:
                self._folder.discard(key)
            raise
        self._host.put(key, record)
        self.counts.add(source)

    def _complain(self, count: str, error: Exception, blocks: int = 1) -> None:
        """Each kind is logged once, and counted always."""
        self.counts.add(count, blocks)
        if (kind := f"{count}, {type(error).__name__}") not in self._complaints:
            self._complaints.add(kind)
            _log.warning("HansConnector goes on without a block (%s): %s", kind, error)
