"""Starts the flat kernels on checked, contiguous tensors. None of them reads anything back."""

import functools

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend, workspace_for

# The kernels read the header as 64-bit words.
_STREAM_ALIGNMENT = 8


def _aligned(stream: torch.Tensor) -> torch.Tensor:
    return stream.clone() if stream.storage_offset() % _STREAM_ALIGNMENT else stream


def encode(
    backend: KernelBackend, x: torch.Tensor, stream: torch.Tensor, size: torch.Tensor
) -> None:
    rows, columns = x.shape
    launch = _core.tile_flat_encode(backend.chip, rows, columns)
    backend.launch(launch, x, stream, size, workspace_for(launch, stream))


def decode(
    backend: KernelBackend,
    stream: torch.Tensor,
    rows: int,
    first_row: int,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    count, columns = out.shape
    launch = _core.tile_flat_decode(backend.chip, rows, columns, stream.nbytes, first_row, count)
    backend.launch(launch, _aligned(stream), None, out, status)


def gather(
    backend: KernelBackend,
    stream: torch.Tensor,
    rows: int,
    indices: torch.Tensor,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    count, columns = out.shape
    launch = _core.tile_flat_gather(backend.chip, rows, columns, stream.nbytes, count)
    backend.launch(launch, _aligned(stream), indices, out, status)


@functools.lru_cache(maxsize=4096)
def _product_launch(
    chip: _core.Chip, m: int, n: int, k: int, groups: int | None, stream_bytes: int
) -> _core.Launch:
    """Cached, since the search for blocks takes as long as a small product does."""
    return _core.FlatProductPlan(chip, m, n, k, groups, stream_bytes).launch(chip)


def grouped_linear(
    backend: KernelBackend,
    x: torch.Tensor,
    stream: torch.Tensor,
    group_sizes: torch.Tensor | None,
    bias: torch.Tensor | None,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    """Rows of `out` after the last group are zero. Without sizes, all rows are one group."""
    (m, n), k = out.shape, x.shape[1]
    groups = None if group_sizes is None else group_sizes.numel()
    launch = _product_launch(backend.chip, m, n, k, groups, stream.nbytes)
    workspace = workspace_for(launch, stream)
    backend.launch(launch, x, _aligned(stream), group_sizes, bias, out, workspace, status)


def linear(
    backend: KernelBackend,
    x: torch.Tensor,
    stream: torch.Tensor,
    bias: torch.Tensor | None,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    grouped_linear(backend, x, stream, None, bias, out, status)
