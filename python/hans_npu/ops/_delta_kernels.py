"""Starts the delta kernels on checked, contiguous tensors."""

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend, workspace_for
from hans_npu._runtime.memory import address
from hans_npu.ops._dense_layout import layout_of


def fingerprint(backend: KernelBackend, x: torch.Tensor) -> torch.Tensor:
    """As one int64."""
    value = torch.empty(1, dtype=torch.int64, device=x.device)
    launch = _core.tile_delta_fingerprint(backend.chip, x.nbytes)
    backend.launch(launch, x, value, workspace_for(launch, x))
    return value


def encode(
    backend: KernelBackend, x: torch.Tensor, base: torch.Tensor, stream: torch.Tensor
) -> torch.Tensor:
    """Returns two int64: the stream's size, and one below which no dense stream of `x` goes."""
    sizes = torch.empty(2, dtype=torch.int64, device=x.device)
    launch = _core.tile_delta_encode(backend.chip, layout_of(x.dtype), x.nbytes)
    backend.launch(launch, x, base, stream, sizes, workspace_for(launch, x))
    return sizes


def decode(
    backend: KernelBackend,
    task: _core.DeltaTask,
    stream: torch.Tensor,
    base: torch.Tensor,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    """Adds the verdict to `status`."""
    in_place = address(base) == address(out)
    launch = _core.tile_delta_decode(
        backend.chip, layout_of(out.dtype), out.nbytes, stream.nbytes, task, in_place
    )
    written = None if in_place or task == _core.DeltaTask.CHECK else out
    backend.launch(launch, stream, base, written, workspace_for(launch, stream), status)
