"""The one place where tensors become raw memory."""

from collections.abc import Sequence

import torch

from hans_npu import _core

HUGE_PAGES_FROM_BYTES = 4 << 20
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def empty(shape: Sequence[int], dtype: torch.dtype, device: torch.device | str) -> torch.Tensor:
    """`torch.empty` for an output written whole: page faults would cost more than filling it."""
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if tensor.is_cpu and tensor.nbytes >= HUGE_PAGES_FROM_BYTES:
        _core.advise_huge_pages(span(tensor))
    return tensor


def packed(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor's values in row-major memory: the tensor itself, if they already are."""
    if tensor.is_contiguous() and not is_lazy(tensor):
        return tensor
    copy = empty(tensor.shape, tensor.dtype, tensor.device)
    copy_bits(copy, tensor)
    return copy


def copy_bits(to: torch.Tensor, source: torch.Tensor) -> None:
    """`to.copy_(source)` as integers, since torch rewrites bools and cannot copy every dtype."""
    to, source = to.detach(), source.detach()
    if to.element_size() in _INTEGERS and not is_lazy(to) and not is_lazy(source):
        to, source = (tensor.view(_INTEGERS[to.element_size()]) for tensor in (to, source))
    to.copy_(source)


def is_lazy(tensor: torch.Tensor) -> bool:
    """Whether a conjugation or negation that its memory does not show is pending."""
    return tensor.is_conj() or tensor.is_neg()


def span(tensor: torch.Tensor) -> tuple[int, int]:
    """A contiguous tensor's address and size. The caller keeps it alive while they are in use."""
    if not tensor.is_contiguous():
        raise ValueError(f"expected a contiguous tensor, got strides {tensor.stride()}")
    return tensor.data_ptr(), tensor.nbytes


def require_storage(name: str, tensor: torch.Tensor) -> None:
    """Refuse a tensor whose storage was freed or shrunk under it."""
    if tensor.numel() == 0:
        return
    needed = tensor.storage_offset() * tensor.element_size() + _extent(tensor)
    held = tensor.untyped_storage().nbytes()
    if held < needed:
        raise ValueError(f"{name} needs {needed} bytes of storage, but its storage has {held}")


def require_disjoint(written: dict[str, torch.Tensor], read: dict[str, torch.Tensor]) -> None:
    """Refuse a written tensor whose address range meets that of any other argument."""
    ranges = [(name, t.data_ptr(), _extent(t)) for name, t in (written | read).items()]
    for index, (name, start, size) in enumerate(ranges[: len(written)]):
        for other, other_start, other_size in ranges[index + 1 :]:
            if max(start, other_start) < min(start + size, other_start + other_size):
                raise ValueError(f"{name} overlaps {other}; it needs memory of its own")


def _extent(tensor: torch.Tensor) -> int:
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()
