"""Records as files in a folder that several engines share. See docs/kv-connector.md."""

import contextlib
import fcntl
import os
import stat
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from xxhash import xxh3_64_intdigest

from hans_npu import _core
from hans_npu._core import CorruptDataError, LastingBlock
from hans_npu.integrations.vllm.kv._counts import Counts

SUBFOLDER = "hans-kv-1"
MAGIC, VERSION = b"HNSK", 1
_HEAD = struct.Struct("<4sI32sQ")
_USED = struct.Struct("<Q")
_SECTOR_BYTES = 512  # The unit of st_blocks.
# Eviction lists the whole folder, so it makes room for many writes at a time.
_KEPT_SHARE = 0.9


class FolderStore:
    def __init__(self, folder: str, capacity: int, with_group: bool, counts: Counts) -> None:
        self._capacity, self._counts = capacity, counts
        self._file_mode = 0o660 if with_group else 0o600
        self._path = Path(folder).expanduser() / SUBFOLDER
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            self._path.mkdir(0o700)
            if with_group:
                self._path.chmod(0o2770)
        status = self._path.stat()
        # Whoever can write a block can choose what the model answers.
        others = stat.S_IWOTH | (0 if with_group else stat.S_IWGRP)
        if status.st_mode & others or not (with_group or status.st_uid == os.geteuid()):
            raise PermissionError(
                f"other users can write to {self._path}, and so plant blocks: make it your own "
                "with mode 700, or set share_with_group and give it mode 2770"
            )
        self._unit = os.statvfs(self._path).f_frsize

    def __contains__(self, key: bytes) -> bool:
        return os.path.isfile(self._path / key.hex())

    def touch(self, keys: list[bytes]) -> None:
        for key in keys:
            with contextlib.suppress(OSError):
                # Linux's own time moves in ticks, but only a file's owner may give another.
                os.utime(self._path / key.hex())
                os.utime(self._path / key.hex(), ns=(time.time_ns(),) * 2)

    def get(self, key: bytes, most_bytes: int) -> LastingBlock:
        """Raises OSError or CorruptDataError."""
        with open(self._path / key.hex(), "rb") as file:
            size = os.fstat(file.fileno()).st_size - _HEAD.size
            if not 0 < size <= most_bytes:
                raise CorruptDataError(f"{file.name} cannot be a block of this cache")
            head, record = file.read(_HEAD.size), _core.lasting_block(size)
            if file.readinto(record) != size or head != _head(key, record):
                raise CorruptDataError(f"{file.name} is damaged")
        return record

    def discard(self, key: bytes) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path / key.hex())

    def put(self, key: bytes, record: LastingBlock) -> None:
        """Atomic, but not durable: after a power cut, the checksum makes it a miss."""
        size = -(-(_HEAD.size + len(record)) // self._unit) * self._unit
        if key in self or size > self._capacity * _KEPT_SHARE:
            return
        self._reserve(size)
        handle, partial = tempfile.mkstemp(".partial", dir=self._path)
        try:
            with open(handle, "wb") as file:
                os.fchmod(handle, self._file_mode)
                file.writelines([_head(key, record), record])
            os.replace(partial, self._path / key.hex())
            self.touch([key])
        finally:
            Path(partial).unlink(missing_ok=True)

    def _reserve(self, size: int) -> None:
        """The ledger errs on the high side, and each eviction puts it right."""
        with self._ledger() as ledger:
            entry = os.pread(ledger, _USED.size, 0)
            used = _USED.unpack(entry)[0] if len(entry) == _USED.size else self._capacity
            if used + size > self._capacity:
                used = self._evict(int(self._capacity * _KEPT_SHARE) - size)
            os.pwrite(ledger, _USED.pack(used + size), 0)

    @contextlib.contextmanager
    def _ledger(self) -> Iterator[int]:
        handle = os.open(self._path / "used", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if os.fstat(handle).st_uid == os.geteuid():
                os.fchmod(handle, self._file_mode)
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield handle
        finally:
            os.close(handle)

    def _evict(self, most: int) -> int:
        """Returns the bytes left. What a killed engine left half-written goes in its turn."""
        files = []
        for entry in os.scandir(self._path):
            with contextlib.suppress(FileNotFoundError):
                if entry.name != "used" and entry.is_file():
                    status = entry.stat()
                    files.append((status.st_mtime_ns, status.st_blocks * _SECTOR_BYTES, entry.path))
        used = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if used <= most:
                break
            Path(path).unlink(missing_ok=True)
            self._counts.add("folder_evictions")
            used -= size
        return used


def _head(key: bytes, record: LastingBlock) -> bytes:
    return _HEAD.pack(MAGIC, VERSION, key, xxh3_64_intdigest(memoryview(record)))
