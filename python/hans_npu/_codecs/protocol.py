"""What a codec provides. A new one is a module with such a class, and a line in `CODECS`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
import torch

from hans_npu._runtime.memory import empty
from hans_npu.ops._reader import Reader

# Called once, on the calling thread, while the other threads code.
Meanwhile = Callable[[], None] | None
# Gives rows of bytes of these sizes, which the caller reuses once it is done with the payloads.
Room = Callable[[Iterable[int]], list[np.ndarray]] | None
# Makes the payload's bytes from a start to an end readable.
Fetch = Callable[[int, int], None]


class Coded(Protocol):
    """A payload, and the tensor that it stands for."""

    payload: torch.Tensor
    shape: torch.Size
    dtype: torch.dtype


class Codec(Protocol):
    """Arguments are already checked. The methods that have a body decode more than they need."""

    name: str
    # Whether `compress` gives a dtype that it does not take to the default codec, or refuses it.
    falls_back: bool = False
    # Whether it codes a tensor against an earlier one, and so works only through `against`.
    needs_base: bool = False

    def takes(self, dtype: torch.dtype) -> bool: ...

    def against(self, bases: Mapping[int, torch.Tensor]) -> "Codec":
        """The codec for tensors with these bases, in order. Keys are places in the user's list."""
        return self

    def encode(
        self,
        tensors: Sequence[torch.Tensor],
        table: torch.Tensor | None = None,
        room: Room = None,
        meanwhile: Meanwhile = None,
    ) -> list[torch.Tensor]:
        """Each tensor's payload, on its device and cut to size."""

    def decode(
        self, coded: Sequence[Coded], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
    ) -> None:
        """Fill each of `outs`, whatever its strides. Damage raises CorruptDataError."""

    def require_consistent(self, coded: Coded) -> None:
        """The payload, on the CPU, must declare this shape and dtype, and its own length."""

    def decode_rows(
        self, coded: Coded, rows: range, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Rows of the first dimension. Given a `status`, a kernel sets it and nothing waits."""
        return self._whole(coded)[rows.start : rows.stop : rows.step]

    def gather(
        self, coded: Coded, indices: torch.Tensor, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The rows at `indices`, which are on the payload's device and not negative."""
        return self._whole(coded)[indices]

    def fetch_rows(self, coded: Coded, rows: range, fetch: Fetch) -> None:
        """Fetch the bytes that `decode_rows` reads of a CPU payload, in rising order."""
        fetch(0, len(coded.payload))

    def reader(self, coded: Coded) -> Reader | None:
        """What multiplies straight from this matrix or stack of matrices, if anything does."""
        return None

    def _whole(self, coded: Coded) -> torch.Tensor:
        out = empty(coded.shape, coded.dtype, coded.payload.device)
        self.decode([coded], [out])
        return out
