"""Keeps a model's weights compressed while vLLM builds and loads it, so that it never is plain.

Models fill their parameters in many ways, and not all go through a weight loader. So this works
beneath them: a weight's storage has no memory until an operation touches it, and gives the memory
back once it is filled. Whatever touches it again finds its values there.
"""

import weakref
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from hans_npu.compressed import CompressedTensor, compress, decompress

aten = torch.ops.aten
_FILLING = (aten.copy_.default, aten.fill_.Scalar, aten.fill_.Tensor, aten.zero_.default)


@dataclass
class _Contents:
    shape: torch.Size
    dtype: torch.dtype
    stored: CompressedTensor | None = None  # While the storage has no memory.
    written: int = 0  # Bytes, since it was given memory.


class Pager(TorchDispatchMode):
    def __init__(self, codec: str) -> None:
        super().__init__()
        self._codec = codec
        self._contents: weakref.WeakKeyDictionary[torch.UntypedStorage, _Contents] = (
            weakref.WeakKeyDictionary()
        )
        self._untouched: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._filled: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def adopt(self, weight: torch.Tensor) -> None:
        """Take the memory of a weight that is fresh from `torch.empty`."""
        storage = weight.untyped_storage()
        if storage in self._untouched and 0 < weight.nbytes == storage.nbytes():
            self._untouched.discard(storage)
            self._contents[storage] = _Contents(weight.shape, weight.dtype)
            storage.resize_(0)

    def take(self, weight: torch.Tensor) -> CompressedTensor | None:
        """Once the mode has ended: the values, if the weight is as it was made and has any."""
        storage = weight.untyped_storage()
        contents = self._contents.get(storage)
        if contents is None or (weight.shape, weight.dtype) != (contents.shape, contents.dtype):
            return None
        if not weight.is_contiguous():
            return None
        if storage.nbytes():
            self._page_out(storage)
        return contents.stored

    def restore(self) -> None:
        """Give its memory back to every storage that something still holds."""
        for storage in list(self._contents):
            if not storage.nbytes():
                self._page_in(storage)
        self._contents.clear()

    def __torch_dispatch__(
        self, func: torch._ops.OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        to_meta = func is aten._to_copy.default and str(kwargs.get("device")) == "meta"
        if func is aten.detach.default or to_meta:
            return func(*args, **kwargs)
        storages = {
            x.untyped_storage()
            for x in pytree.tree_leaves((args, kwargs))
            if isinstance(x, torch.Tensor) and torch._C._has_storage(x)
        }
        self._untouched -= storages
        if absent := [each for each in storages if each in self._contents and not each.nbytes()]:
            for storage in set(self._filled) - storages:
                self._page_out(storage)
            for storage in absent:
                self._page_in(storage)
        result = func(*args, **kwargs)
        if func is aten.empty.memory_format and not result.is_meta:
            self._untouched.add(result.untyped_storage())
        elif func in _FILLING and (storage := args[0].untyped_storage()) in self._contents:
            self._contents[storage].written += args[0].nbytes
            if self._contents[storage].written >= storage.nbytes():
                self._filled.add(storage)
        return result

    def _page_in(self, storage: torch.UntypedStorage) -> None:
        contents = self._contents[storage]
        storage.resize_(contents.shape.numel() * contents.dtype.itemsize)
        if contents.stored is None:
            self._values(storage).zero_()  # Nothing is loaded into padding.
        else:
            decompress(contents.stored, self._values(storage))
        contents.stored, contents.written = None, 0

    def _page_out(self, storage: torch.UntypedStorage) -> None:
        self._contents[storage].stored = compress(self._values(storage), self._codec)
        self._filled.discard(storage)
        storage.resize_(0)

    def _values(self, storage: torch.UntypedStorage) -> torch.Tensor:
        contents = self._contents[storage]
        values = torch.empty(0, dtype=contents.dtype, device=storage.device)
        return values.set_(storage, 0, contents.shape)  # type: ignore[call-overload]
