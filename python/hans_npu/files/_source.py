"""A file being read, and errors that say where in it they arose."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import torch

from hans_npu import _core
from hans_npu._core import CorruptDataError

StrPath = str | os.PathLike[str]
_Opened = TypeVar("_Opened", bound="Source")


class UnsupportedFileError(ValueError):
    """The file or folder is not damaged, but it is not of a kind that the call takes."""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except (CorruptDataError, UnsupportedFileError) as error:
        error.args = (f"{place}: {error}",)
        raise


class Source:
    """Reads by position, from any thread.

    It is not mapped: a mapped file that shrinks or fails ends the process, and its bytes can
    change between their check and their use.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = os.fspath(path)
        if not stat.S_ISREG(os.stat(path).st_mode):
            kind = "a folder" if os.path.isdir(path) else "a pipe or a device"
            raise UnsupportedFileError(f"{self.path}: is {kind}, not a file")
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._opened = os.fstat(self._file.fileno())
        self.size = self._opened.st_size

    def read_into(self, buffer: np.ndarray, at: int) -> None:
        """Fill a contiguous array with the bytes from `at`."""
        span = buffer.ctypes.data, buffer.nbytes
        if error := _core.read_file(self._file.fileno(), at, span, torch.get_num_threads()):
            raise OSError(error, os.strerror(error), self.path)

    def read(self, at: int, count: int) -> bytes:
        buffer = np.empty(count, np.uint8)
        self.read_into(buffer, at)
        return buffer.tobytes()

    def require_unchanged(self) -> None:
        now = os.fstat(self._file.fileno())
        if (now.st_size, now.st_mtime_ns) != (self.size, self._opened.st_mtime_ns):
            raise CorruptDataError(f"{self.path}: changed while it was being read")

    def close(self) -> None:
        self._file.close()

    def __enter__(self: _Opened) -> _Opened:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
