"""How far past a cache line a weight starts, on which the last bits of a product can depend.

MKL sums an fp32 product in another order for a weight that is off a vector's boundary, as one
mapped from a safetensors file often is. Exact mode decodes to the same place in the line.
"""

import torch

from hans_npu._runtime.lasting import LINE_BYTES, row_on_a_line
from hans_npu._runtime.memory import address


def skew_at(position: int, dtype: torch.dtype) -> int:
    return position % LINE_BYTES if dtype == torch.float32 else 0


def skew_of(x: torch.Tensor) -> int:
    return skew_at(address(x), x.dtype) if x.is_cpu else 0


def empty_skewed(shape: torch.Size, dtype: torch.dtype, skew: int) -> torch.Tensor:
    memory = row_on_a_line(shape.numel() * dtype.itemsize, skew)
    # Detached, or its views would take `requires_grad` from the flat tensor.
    return torch.frombuffer(memory, dtype=dtype).view(shape).detach()


def copy_skewed(x: torch.Tensor, skew: int) -> torch.Tensor:
    """A clone, which has the skew if `x` could be the matrix of a product."""
    if skew and x.dim() > 1 and x.numel() and x.is_contiguous():
        return empty_skewed(x.shape, x.dtype, skew).copy_(x.detach())
    return x.detach().clone()
