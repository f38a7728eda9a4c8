"""Chooses what runs an operator: AscendC kernels, on a chip or simulated, or the CPU code."""

from contextvars import ContextVar
from typing import Protocol

import torch

from hans_npu._core import Chip, Launch


class KernelBackend(Protocol):
    @property
    def chip(self) -> Chip: ...

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        """Start a kernel on contiguous tensors, given in the order of its arguments."""


simulator: ContextVar[KernelBackend | None] = ContextVar("simulator", default=None)


def kernels_for(tensor: torch.Tensor) -> KernelBackend | None:
    """The backend whose kernels serve this tensor, or None where the CPU code does."""
    if tensor.is_cpu:
        return simulator.get()
    raise RuntimeError(f"hans_npu runs on CPU and NPU tensors, not on {tensor.device}")
