"""The instruction sets, or paths, that serve CPU tensors. The codecs give the same bytes on all."""

import contextlib
from collections.abc import Iterator

from hans_npu import _core

__all__ = ["active_path", "force_path", "paths"]


def paths() -> list[str]:
    """Those of avx512, avx512bw, avx2, neon and scalar that this processor runs, fastest first."""
    return _core.cpu_paths()


def active_path() -> str:
    """The path in use: the fastest, unless another is forced."""
    return _core.cpu_path()


@contextlib.contextmanager
def force_path(name: str) -> Iterator[None]:
    """Use one of `paths()`, in every thread of the process, until the block ends."""
    before = active_path()
    _core.set_cpu_path(name)
    try:
        yield
    finally:
        _core.set_cpu_path(before)
