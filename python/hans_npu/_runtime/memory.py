"""The gate: the one place where tensors become raw memory.

Many tensors have a `data_ptr` that does not lead to their values. So `ordinary` and `packed`
unwrap what they can for reading, and `span` refuses all but plain, row-major host memory.
"""

import functools
import operator
from collections.abc import Hashable, Sequence

import torch
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys

from hans_npu import _core

HUGE_PAGES_FROM_BYTES = 4 << 20
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# torch_npu's list of APIs allows `copy_` of int16 no more. Other dtypes may have eight.
_MOST_NPU_DIMS = 5
PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def _bits(*names: str) -> int:
    keys = (DispatchKeySet(getattr(DispatchKey, name)) for name in names)
    return functools.reduce(operator.or_, keys).raw_repr()


# Lists of what is allowed, so that a kind of tensor that torch adds later is refused.
_ON_HOST = _bits("CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView")
_IN_MEMORY = _ON_HOST | _bits("PrivateUse1", "AutocastPrivateUse1", "Conjugate", "Negative")


class Encoded(torch.Tensor):
    """A tensor of ours whose values are in no memory. `copy_` writes to it."""

    def decoded(self) -> torch.Tensor:
        """An ordinary tensor with the same values, and memory of its own."""
        raise NotImplementedError

    def identity(self) -> Hashable:
        """The same for two of them only if a write to one is a write to the other."""
        raise NotImplementedError


def span(tensor: torch.Tensor, name: str = "a tensor") -> tuple[int, int]:
    """A contiguous CPU tensor's address and size. The caller keeps it alive while they are used."""
    if type(tensor) not in PLAIN_TYPES or _dispatch_keys(tensor).raw_repr() & ~_ON_HOST:
        require_row_major(name, tensor)
        if not tensor.is_cpu:
            raise ValueError(f"{name} must be on the CPU, not on {tensor.device}")
        tensor = ordinary(tensor, name)
    size = tensor.nbytes
    end = tensor.storage_offset() * tensor.itemsize + size
    if not tensor.is_contiguous() or end > tensor.untyped_storage().nbytes():
        require_row_major(name, tensor)
    return tensor.data_ptr(), size


def address(tensor: torch.Tensor) -> int:
    """Where its first value is, on any device and with any strides: to compare, not to follow."""
    return tensor.data_ptr()


def ordinary(tensor: torch.Tensor, name: str = "a tensor") -> torch.Tensor:
    """A tensor to read, of no subclass, whose storage holds its values. It may be a lazy view."""
    if isinstance(tensor, Encoded):
        tensor = tensor.decoded()
    require_storage(name, tensor)
    return tensor if type(tensor) in PLAIN_TYPES else tensor.detach().as_subclass(torch.Tensor)


def packed(tensor: torch.Tensor, name: str = "a tensor") -> torch.Tensor:
    """The tensor's values in row-major memory: the tensor itself, if they already are."""
    tensor = ordinary(tensor, name)
    if tensor.is_contiguous() and not is_lazy(tensor):
        return tensor
    copy = empty(tensor.shape, tensor.dtype, tensor.device)
    copy_bits(copy, tensor)
    return copy


def empty(shape: Sequence[int], dtype: torch.dtype, device: torch.device | str) -> torch.Tensor:
    """`torch.empty` for an output written whole: page faults would cost more than filling it."""
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if tensor.is_cpu and tensor.nbytes >= HUGE_PAGES_FROM_BYTES:
        _core.advise_huge_pages(span(tensor))
    return tensor


def copy_bits(to: torch.Tensor, source: torch.Tensor) -> None:
    """`to.copy_(source)` as integers, since torch rewrites bools and cannot copy every dtype."""
    to, source = to.detach(), source.detach()
    if to.itemsize in _INTEGERS and not (isinstance(to, Encoded) or is_lazy(to) or is_lazy(source)):
        to, source = as_integers(to), source.view(_INTEGERS[to.itemsize])
    if to.dim() > _MOST_NPU_DIMS and not (to.is_cpu and source.is_cpu):
        axis = to.shape.index(min(to.shape))
        for part, values in zip(to.unbind(axis), source.expand_as(to).unbind(axis), strict=True):
            copy_bits(part, values)
    else:
        to.copy_(source)


def as_integers(tensor: torch.Tensor) -> torch.Tensor:
    """A view of its bits, which every operator that moves values takes and leaves as they are."""
    return tensor.view(_INTEGERS[tensor.itemsize])


def is_strided(tensor: torch.Tensor) -> bool:
    """Whether it has one size and stride for each dimension, unlike a sparse or nested tensor."""
    return tensor.layout == torch.strided and not tensor.is_nested


def is_lazy(tensor: torch.Tensor) -> bool:
    """Whether a conjugation or negation that its memory does not show is pending."""
    return tensor.is_conj() or tensor.is_neg()


def has_memory(tensor: torch.Tensor) -> bool:
    """Whether it is a dense CPU or NPU tensor, and not a wrapper, fake or tracer of one."""
    return not _dispatch_keys(tensor).raw_repr() & ~_IN_MEMORY


def require_storage(name: str, tensor: torch.Tensor) -> None:
    """Refuse a tensor whose storage does not hold its values, or was freed or shrunk under it."""
    if not has_memory(tensor):
        raise _refusal(name, tensor)
    if tensor.numel() == 0:
        return
    needed = tensor.storage_offset() * tensor.element_size() + _extent(tensor)
    held = tensor.untyped_storage().nbytes()
    if held < needed:
        raise ValueError(f"{name} needs {needed} bytes of storage, but its storage has {held}")


def require_row_major(name: str, tensor: torch.Tensor) -> None:
    """What native code needs of a tensor on any device: its bytes are its values, in order."""
    require_storage(name, tensor)
    if is_lazy(tensor):
        raise ValueError(f"{name} is a lazy view: call resolve_conj() and resolve_neg() on it")
    if not tensor.is_contiguous():
        raise ValueError(f"{name} must be contiguous, but has strides {tensor.stride()}")


def require_disjoint(written: dict[str, torch.Tensor], read: dict[str, torch.Tensor]) -> None:
    """Refuse a written tensor whose address range meets that of any other argument."""
    ranges = [(name, address(t), _extent(t)) for name, t in (written | read).items()]
    for index, (name, start, size) in enumerate(ranges[: len(written)]):
        for other, other_start, other_size in ranges[index + 1 :]:
            if max(start, other_start) < min(start + size, other_start + other_size):
                raise ValueError(f"{name} overlaps {other}; it needs memory of its own")


def _extent(tensor: torch.Tensor) -> int:
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


def _refusal(name: str, tensor: torch.Tensor) -> Exception:
    if not is_strided(tensor):
        return ValueError(f"{name} is sparse or nested: make it dense first")
    if tensor.is_quantized:
        return ValueError(f"{name} is {tensor.dtype}: pass its int_repr(), or dequantize it")
    if _dispatch_keys(tensor).has(DispatchKey.Python):
        advice = "its full_tensor() or to_local()" if hasattr(tensor, "to_local") else "a plain one"
        return TypeError(
            f"{name} is a {type(tensor).__name__}, a tensor with no memory of its own: "
            f"pass {advice}"
        )
    if tensor.device.type not in ("cpu", "npu"):
        return RuntimeError(f"hans_npu runs on CPU and NPU tensors, not on {tensor.device}")
    return TypeError(
        f"{name} has no memory of its own, as inside vmap, grad or functionalize: "
        "make this call outside the transform"
    )
