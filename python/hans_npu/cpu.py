"""The instruction sets, or paths, that serve CPU tensors. The codecs give the same bytes on all."""

import contextlib
from collections.abc import Iterator

from hans_npu import _core

__all__ = ["active_path", "force_path", "paths"]


def paths() -> list[str]:
    """Return the instruction sets that this processor can use, fastest first.

    The possible names are "avx512", "avx512bw", "avx2", "neon" and "scalar".
    """
    return _core.cpu_paths()


def active_path() -> str:
    """Return the instruction set in use: the fastest, unless `force_path` has chosen another."""
    return _core.cpu_path()


@contextlib.contextmanager
def force_path(name: str) -> Iterator[None]:
    """Use the path `name`, one of `paths()`, in every thread until the `with` block ends."""
    before = active_path()
    _core.set_cpu_path(name)
    try:
        yield
    finally:
        _core.set_cpu_path(before)
