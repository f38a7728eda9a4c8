"""Argument checks that the codecs' operators share."""

from collections.abc import Sequence

import torch


def require_bytes(name: str, tensor: torch.Tensor) -> None:
    if tensor.dtype != torch.uint8 or tensor.dim() != 1 or not tensor.is_contiguous():
        raise ValueError(
            f"{name} must be a contiguous row of uint8, not {tensor.dtype} of shape "
            f"{tuple(tensor.shape)} and strides {tensor.stride()}"
        )


def require_room(stream: torch.Tensor, needed: int, size: torch.Tensor) -> None:
    """An encoder's outputs."""
    require_bytes("stream", stream)
    if stream.numel() < needed:
        raise ValueError(f"stream needs {needed} bytes for x, but has {stream.numel()}")
    if size.dtype != torch.int64 or size.numel() != 1:
        raise ValueError(f"size must be one int64, not {size.dtype} of shape {tuple(size.shape)}")


def gathered_shape(indices: torch.Tensor, shape: Sequence[int]) -> tuple[int, ...]:
    if indices.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"indices must be int32 or int64, not {indices.dtype}")
    if not shape or min(shape) < 0:
        raise ValueError(f"shape must have rows to gather, got {tuple(shape)}")
    return (*indices.shape, *shape[1:])
