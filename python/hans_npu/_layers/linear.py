"""A linear layer's product, straight from a compressed weight. See docs/linear.md."""

import torch
from torch.nn import functional

from hans_npu._runtime.status import checked_status, needs_own_status
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.ops.dense_linear import DTYPES

# A small model calls `linear` hundreds of times a token, and each microsecond in it shows.
_dense_linear = torch.ops.hans.dense_linear.default


def linear(
    x: torch.Tensor,
    weight: CompressedTensor,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """`F.linear(x, decompress(weight), bias)`: the same bits if `exact`, else summed in any order.

    On an NPU the call waits for its result to check it, unless it is given a `status` to set.
    """
    if not isinstance(weight, CompressedTensor):
        raise TypeError(f"weight must be a CompressedTensor, not {type(weight).__name__}")
    if len(weight.shape) != 2 or x.dim() == 0 or x.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"cannot multiply x of shape {tuple(x.shape)} by a weight of shape "
            f"{tuple(weight.shape)}: it needs (..., in_features) and (out_features, in_features)"
        )
    device_type = "cpu" if x.is_cpu else x.device.type
    autocast = torch.is_autocast_enabled(device_type)
    if x.dtype != weight.dtype and not autocast:
        raise ValueError(f"x must be {weight.dtype} like the weight, not {x.dtype}")
    if autocast and torch.get_autocast_dtype(device_type) == weight.dtype:
        x, bias = x.to(weight.dtype), None if bias is None else bias.to(weight.dtype)
    elif autocast:
        return functional.linear(x, _whole(weight, status), bias)
    if weight.codec != "dense" or weight.dtype not in DTYPES:
        return functional.linear(x, _whole(weight, status), bias)
    arguments = x, weight.payload, weight.shape[0], bias, exact
    if not needs_own_status(weight.payload, status):
        return _dense_linear(*arguments, status=status)
    with checked_status(weight.payload) as status:
        return _dense_linear(*arguments, status=status)


def _whole(weight: CompressedTensor, status: torch.Tensor | None) -> torch.Tensor:
    if weight.codec != "dense":
        return decompress(weight)
    with checked_status(weight.payload, status) as status:
        return torch.ops.hans.dense_decode(
            weight.payload, weight.shape, weight.dtype, status=status
        )
