"""What the product operators need of a codec."""

from typing import NamedTuple, Protocol

import torch

from hans_npu._runtime.backend import KernelBackend

NO_SPAN = (0, 0)


class Weight(NamedTuple):
    """A stream of `groups` matrices of `width` by `columns`, one below the other."""

    stream: torch.Tensor
    groups: int
    width: int
    columns: int
    dtype: torch.dtype


class Reader(Protocol):
    """Arguments are already checked. `sizes` is int64, and None for a product of one group."""

    codec: str
    dtypes: tuple[torch.dtype, ...]

    def decode(
        self, weight: Weight, first: int, out: torch.Tensor, status: torch.Tensor | None
    ) -> None:
        """Fill `out` with the rows from `first` on, through an operator that can be traced."""

    def most_fused(self, columns: int) -> int:
        """The most rows of x, in one group, that `fused` should be given."""

    def fused(
        self,
        x: torch.Tensor,
        stream: torch.Tensor,
        width: int,
        sizes: torch.Tensor | None,
        bias: torch.Tensor | None,
    ) -> torch.Tensor:
        """The product on the CPU, of contiguous tensors."""

    def launched(
        self,
        backend: KernelBackend,
        x: torch.Tensor,
        weight: Weight,
        sizes: torch.Tensor | None,
        bias: torch.Tensor | None,
        status: torch.Tensor | None,
    ) -> torch.Tensor | None:
        """The product of contiguous tensors in one kernel, if the codec has one."""
        return None
