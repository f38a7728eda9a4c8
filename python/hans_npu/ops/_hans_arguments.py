"""What the HANS operators ask of their arguments, for the real and the fake kernels alike."""

from typing import NamedTuple

import torch

from hans_npu import _core

DTYPES = (torch.bfloat16, torch.float16, torch.float32)


class Buffers(NamedTuple):
    pdf: torch.Tensor
    mantissa: torch.Tensor
    fixed: torch.Tensor
    var: torch.Tensor


def require_dtype(name: str, dtype: torch.dtype) -> None:
    if dtype not in DTYPES:
        raise ValueError(f"{name} must be bfloat16, float16 or float32, not {dtype}")


def checked_cores(cores: int | None) -> int | None:
    """A chip with more cores than the header has room for uses as many as it has room for."""
    if cores is None:
        return None
    if cores < 1:
        raise ValueError(f"cores must be at least 1, not {cores}")
    return min(cores, _core.HANS_MAX_CORES)


def require_buffers(buffers: Buffers, dtype: torch.dtype) -> None:
    pdf = buffers.pdf
    if pdf.dtype != torch.int32 or pdf.numel() != _core.HANS_SYMBOLS:
        raise ValueError(
            f"pdf must be {_core.HANS_SYMBOLS} int32, not {pdf.dtype} of shape {tuple(pdf.shape)}"
        )
    for name, buffer in zip(buffers._fields, buffers, strict=True):
        if name != "pdf" and buffer.dtype not in (dtype, torch.uint8):
            raise ValueError(f"{name} must be uint8 or {dtype} like the values, not {buffer.dtype}")


def require_contiguous(**tensors: torch.Tensor) -> None:
    for name, tensor in tensors.items():
        if not tensor.is_contiguous():
            raise ValueError(f"{name} must be contiguous, but has strides {tensor.stride()}")
