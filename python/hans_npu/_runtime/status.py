"""Turns what kernels leave in a `status` tensor into an exception."""

import contextlib
from collections.abc import Iterator

import torch

from hans_npu._core import CorruptDataError
from hans_npu._runtime.backend import kernels_for


def needs_own_status(data: torch.Tensor, callers: torch.Tensor | None) -> bool:
    """Not if the caller has one, in a compiled graph, or for CPU code, which raises by itself."""
    return callers is None and not torch.compiler.is_compiling() and kernels_for(data) is not None


@contextlib.contextmanager
def checked_status(
    data: torch.Tensor, callers: torch.Tensor | None = None
) -> Iterator[torch.Tensor | None]:
    """A status for the operators that decode `data`. One made here is read back at the end."""
    if not needs_own_status(data, callers):
        yield callers
        return
    status = torch.zeros(1, dtype=torch.int32, device=data.device)
    yield status
    if status.item():
        raise CorruptDataError("a kernel found the compressed data damaged, or an index outside it")
