"""A file being read, and errors that say where in it they arose."""

import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch

from hans_npu import _core
from hans_npu._core import CorruptDataError
from hans_npu._runtime.errors import WrongBaseError

# Files are stamped by a clock that may tick this slowly.
_TICK_NS = 10_000_000

StrPath = str | os.PathLike[str]
_Opened = TypeVar("_Opened", bound="Source")


class UnsupportedFileError(ValueError):
    """The file or folder is not damaged, but it is not of a kind that the call takes."""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except (CorruptDataError, UnsupportedFileError, WrongBaseError) as error:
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
        self.read_by(_core.read_file, at, (buffer.ctypes.data, buffer.nbytes))

    def read_by(self, reader: Callable[..., int], *arguments: object) -> None:
        """`reader` first takes the descriptor and a number of threads, and returns errno."""
        if error := reader(self._file.fileno(), torch.get_num_threads(), *arguments):
            raise OSError(error, os.strerror(error), self.path)

    def read(self, at: int, count: int) -> bytes:
        buffer = np.empty(count, np.uint8)
        self.read_into(buffer, at)
        return buffer.tobytes()

    def outwait_last_write(self) -> None:
        """A write within the same tick as the one before would leave the file's times alone."""
        age = time.time_ns() - self._opened.st_ctime_ns
        if 0 <= age < _TICK_NS:
            time.sleep((_TICK_NS - age) / 1e9)

    def require_unchanged(self) -> None:
        """Call it after reading. A file that was only renamed or replaced is still whole."""
        then, now = self._opened, os.fstat(self._file.fileno())
        if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns) or (
            now.st_ctime_ns != then.st_ctime_ns and not self._was_relabelled(now)
        ):
            raise CorruptDataError("the file changed while it was being read")

    def _was_relabelled(self, now: os.stat_result) -> bool:
        """If not, a new ctime under the old mtime is a write that set it back, as `cp -p` may."""
        labels = ("st_mode", "st_uid", "st_gid", "st_nlink")
        if any(getattr(now, label) != getattr(self._opened, label) for label in labels):
            return True
        return not (os.path.exists(self.path) and os.path.samestat(now, os.stat(self.path)))

    @contextlib.contextmanager
    def reopened(self) -> Iterator[None]:
        """After `close`, and for one thread at a time."""
        with open(self.path, "rb", buffering=0) as self._file:
            if not os.path.samestat(self._opened, os.fstat(self._file.fileno())):
                raise CorruptDataError(f"{self.path}: was replaced while it was being read")
            yield

    def close(self) -> None:
        self._file.close()

    def __enter__(self: _Opened) -> _Opened:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
