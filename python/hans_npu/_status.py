"""Turns what kernels leave in a `status` tensor into an exception."""

import contextlib
from collections.abc import Iterator

import torch

from hans_npu._backend import kernels_for
from hans_npu._core import CorruptDataError


@contextlib.contextmanager
def checked_status(
    data: torch.Tensor, callers: torch.Tensor | None = None
) -> Iterator[torch.Tensor | None]:
    """A status for the operators that decode `data`, read back at the end of the block.

    Nothing is read back if the caller has a status of its own, in a compiled graph, or where the
    CPU code runs, which raises by itself.
    """
    if callers is not None or torch.compiler.is_compiling() or kernels_for(data) is None:
        yield callers
        return
    status = torch.zeros(1, dtype=torch.int32, device=data.device)
    yield status
    if status.item():
        raise CorruptDataError("a kernel found the compressed data damaged, or an index outside it")
