"""Which tensors are one tensor under several names, as tied weights are."""

from collections.abc import Hashable

import torch

from hans_npu._runtime.memory import Encoded, address, has_memory


def identity(x: object) -> Hashable:
    """Equal for tensors that show the same values in the same memory, for as long as they live."""
    if isinstance(x, Encoded):
        return x.identity()
    if not isinstance(x, torch.Tensor) or torch.nn.parameter.is_lazy(x):
        return id(x)
    if not has_memory(x) or not address(x):
        return id(x)
    return x.device, address(x), x.dtype, x.shape, x.stride(), x.is_conj(), x.is_neg()
