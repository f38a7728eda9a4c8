"""Turns what kernels leave in a `status` tensor into an exception."""

import contextlib
from collections.abc import Iterator

import torch

from hans_npu._core import CorruptDataError
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.device import is_capturing


class Statuses:
    """A status on each device that needs one, for many calls that are checked together."""

    _during = "step"  # For one that was pickled without it.

    def __init__(self, during: str = "step") -> None:
        self._during = during
        self._by_device: dict[torch.device, torch.Tensor] = {}

    def beside(self, data: torch.Tensor) -> torch.Tensor | None:
        """None where the CPU code runs, which raises by itself, and in an NPU graph."""
        if kernels_for(data) is None or is_capturing(data):
            return None
        if data.device not in self._by_device:
            self._by_device[data.device] = torch.zeros(1, dtype=torch.int32, device=data.device)
        return self._by_device[data.device]

    def check(self) -> None:
        statuses, self._by_device = self._by_device, {}
        if any(status.item() for status in statuses.values()):
            raise CorruptDataError(
                "a kernel found the compressed data damaged, or an index outside it, "
                f"during this {self._during}"
            )


def needs_own_status(data: torch.Tensor, callers: torch.Tensor | None) -> bool:
    """Not if the caller has one, in a graph, or for CPU code, which raises by itself."""
    if callers is not None or torch.compiler.is_compiling():
        return False
    return kernels_for(data) is not None and not is_capturing(data)


@contextlib.contextmanager
def checked_status(
    data: torch.Tensor, callers: torch.Tensor | None = None
) -> Iterator[torch.Tensor | None]:
    """A status for the operators that decode `data`. One made here is read back at the end."""
    if not needs_own_status(data, callers):
        yield callers
        return
    statuses = Statuses("call")
    yield statuses.beside(data)
    statuses.check()
