"""Host memory for bytes that last, in a heap apart from malloc's. See docs/compression.md."""

import numpy as np
import torch

from hans_npu import _core
from hans_npu._core import LastingBlock

# Larger ones leave holes that malloc can use again, and gain from its huge pages.
SMALL_BYTES = 1 << 20
LINE_BYTES = 64
_SPARES_AT_ONCE, _OFFCUTS = 1024, 64
_BYTE = bytearray(1)
_spares: list[torch.Tensor] = []


def lasting_block(row: np.ndarray) -> LastingBlock:
    """A copy of the bytes, of which nothing at all is in malloc's heap."""
    block = _core.lasting_block(len(row))
    np.asarray(memoryview(block))[:] = row
    return block


def tensor_over(block: LastingBlock) -> torch.Tensor:
    """A row of uint8 whose storage is exactly the block, which it keeps alive."""
    if not len(block):
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(block, dtype=torch.uint8)


def lasting_empty(size: int) -> torch.Tensor:
    """A row of uint8 to fill and keep.

    A tensor's bookkeeping still comes from malloc. Left to itself, glibc puts it in the offcuts of
    torch's aligned temporaries, and so fences each in too tightly for the next one of its size.
    But it first hands out what was freed last: so the tensor takes the place of a spare one.
    """
    if size > SMALL_BYTES:
        return torch.from_numpy(row_on_a_line(size))
    block = _core.lasting_block(size)
    if not _spares:
        # The first ones take the offcuts, and are dropped.
        _spares.extend([_blank() for _ in range(_SPARES_AT_ONCE)][_OFFCUTS:])
    _room_in_mallocs_cache = _blank()
    del _spares[-1:]
    return tensor_over(block)


def lasting_copy(row: np.ndarray | memoryview) -> torch.Tensor:
    copy = lasting_empty(len(row))
    copy.numpy()[:] = row
    return copy


def passing_row(size: int) -> np.ndarray:
    """Bytes for work in hand, whose memory the next lasting ones can take."""
    if size > SMALL_BYTES:
        return row_on_a_line(size)
    return np.asarray(memoryview(_core.lasting_block(size)))


def shrunk(row: np.ndarray, size: int) -> np.ndarray:
    """The first bytes of a large `passing_row`, which must not be used again. The rest is freed."""
    whole = row.base
    assert isinstance(whole, np.ndarray)
    start = row.ctypes.data - whole.ctypes.data
    # NumPy's arrays, unlike tensors, shrink in place, and pages that stay untouched cost nothing.
    whole.resize(start + size, refcheck=False)
    return whole[start:]


def row_on_a_line(size: int, skew: int = 0) -> np.ndarray:
    """Bytes that start `skew` past a cache line. From 0, a product reads them a tenth faster."""
    whole = np.empty(size + LINE_BYTES, np.uint8)
    return whole[(skew - whole.ctypes.data) % LINE_BYTES :][:size]


def _blank() -> torch.Tensor:
    return torch.frombuffer(_BYTE, dtype=torch.uint8)
