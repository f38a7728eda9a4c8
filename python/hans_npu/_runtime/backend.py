"""Chooses what runs an operator: AscendC kernels, on a chip or simulated, or the CPU code."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Protocol

import torch

from hans_npu._core import Chip, Launch
from hans_npu._runtime import device


class KernelBackend(Protocol):
    @property
    def chip(self) -> Chip: ...

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        """Start a kernel on contiguous tensors, given in the order of its arguments."""


simulator: ContextVar[KernelBackend | None] = ContextVar("simulator", default=None)


@contextlib.contextmanager
def serving_cpu_tensors(backend: KernelBackend | None) -> Iterator[None]:
    token = simulator.set(backend)
    try:
        yield
    finally:
        simulator.reset(token)


def kernels_for(tensor: torch.Tensor) -> KernelBackend | None:
    """The backend whose kernels serve this tensor, or None where the CPU code does."""
    if tensor.is_cpu:
        return simulator.get()
    if tensor.device.type == "npu":
        return device.backend(tensor.device.index)
    raise RuntimeError(f"hans_npu runs on CPU and NPU tensors, not on {tensor.device}")


def workspace_for(launch: Launch, beside: torch.Tensor) -> torch.Tensor:
    return torch.empty(launch.workspace_bytes, dtype=torch.uint8, device=beside.device)


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor itself, or a row-major copy if an NPU holds it in a format such as FRACTAL_NZ."""
    return device.module().plain(tensor) if tensor.device.type == "npu" else tensor
