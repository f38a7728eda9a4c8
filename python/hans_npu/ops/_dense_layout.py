"""How each dtype maps to the words of a dense stream."""

from typing import NamedTuple

import torch

from hans_npu._core import Arrangement


class Layout(NamedTuple):
    word_bytes: int
    arrangement: Arrangement


_ARRANGEMENTS = {
    Arrangement.BYTES: (
        *(torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64),
        *(torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.float8_e8m0fnu, torch.float4_e2m1fn_x2),
    ),
    Arrangement.MINI_FLOAT: (
        *(torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz),
    ),
    Arrangement.HALF: (torch.float16, torch.complex32),
    Arrangement.WIDE_FLOAT: (
        *(torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128),
    ),
}
_LAYOUTS = {
    dtype: Layout(dtype.itemsize // (2 if dtype.is_complex else 1), arrangement)
    for arrangement, dtypes in _ARRANGEMENTS.items()
    for dtype in dtypes
}


def layout_of(dtype: torch.dtype) -> Layout:
    if dtype not in _LAYOUTS:
        raise ValueError(f"the dense codec takes float, complex, integer and bool, not {dtype}")
    return _LAYOUTS[dtype]


def words_in(values: int, dtype: torch.dtype) -> int:
    return values * (dtype.itemsize // layout_of(dtype).word_bytes)
