"""Starts the HANS kernels on checked, contiguous, flat tensors. Byte buffers are uint8."""

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend


def encode(
    backend: KernelBackend,
    x: torch.Tensor,
    pdf: torch.Tensor,
    mantissa: torch.Tensor,
    fixed: torch.Tensor,
    var: torch.Tensor,
    *,
    statistic: bool,
    reshuff: bool,
    cores: int,
    status: torch.Tensor | None,
) -> None:
    """`cores` is the most that the stream may have, whatever the chip has."""
    count, pack, finish = _core.plan_hans_encode(
        backend.chip, x.numel(), x.itemsize, fixed.nbytes, var.nbytes, reshuff, statistic, cores
    )
    workspace = torch.empty(pack.workspace_bytes, dtype=torch.uint8, device=x.device)
    if count is not None:
        backend.launch(count, x, workspace)
    backend.launch(pack, x, pdf, mantissa, fixed, workspace, status)
    backend.launch(finish, x, fixed, var, workspace, status)


def decode(
    backend: KernelBackend,
    pdf: torch.Tensor,
    mantissa: torch.Tensor,
    fixed: torch.Tensor,
    var: torch.Tensor,
    out: torch.Tensor,
    *,
    reshuff: bool,
    status: torch.Tensor | None,
) -> None:
    launch = _core.plan_hans_decode(
        backend.chip, out.numel(), out.itemsize, fixed.nbytes, var.nbytes, reshuff
    )
    backend.launch(launch, pdf, mantissa, fixed, var, out, status)
