"""A file's tensors, verified and decoded one at a time on the host, where vLLM cuts its shards."""

import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from safetensors.torch import _TYPES
from torch.utils import _pytree as pytree

from hans_npu.files import safe_open

aten = torch.ops.aten
_SLICE_DEFAULTS = [0, None, None, 1]  # The dimension, start, stop and step.
# Smaller tensors, such as scales, are read at once: models keep and reshape them in many ways.
_LEAST_VALUES_IN_PARTS = 1 << 14


def tensors_of(
    path: str, is_needed: Callable[[str], bool], in_parts: bool
) -> Iterator[tuple[str, torch.Tensor]]:
    """With `in_parts`, a matrix is read when it is used, and only the rows that are used."""
    opened = _Opened(path)
    for name in sorted(filter(is_needed, opened.file.keys()), key=_layer_by_layer):
        entry = opened.file.get_slice(name)
        shape, dtype = entry.get_shape(), _TYPES.get(entry.get_dtype())
        is_large = len(shape) > 1 and math.prod(shape) >= _LEAST_VALUES_IN_PARTS
        if in_parts and is_large and dtype is not None and entry.get_dtype() != "F4":
            yield name, Unread(_Source(opened, name, shape, dtype), range(shape[0]))
        else:
            yield name, opened.file.get_tensor(name)


def _layer_by_layer(name: str) -> tuple[str, bool]:
    """vLLM holds a layer's tensors until it has counted them all, and misses a leading bias."""
    layer, _, attribute = name.rpartition(".")
    return layer, attribute == "bias"


class _Opened:
    """A file that stays open while any of its tensors may still be read."""

    def __init__(self, path: str) -> None:
        self.file = safe_open(path)
        weakref.finalize(self, self.file.close)


class _Source:
    def __init__(self, opened: _Opened, name: str, shape: list[int], dtype: torch.dtype) -> None:
        self._opened, self._name, self.shape, self.dtype = opened, name, shape, dtype
        self._whole: torch.Tensor | None = None

    def read(self, rows: range, shared: bool) -> torch.Tensor:
        """`shared` rows may be written or viewed, which all other rows must then agree with."""
        if self._whole is None and (shared or len(rows) == self.shape[0]):
            self._whole = self._opened.file.get_tensor(self._name)
        values = self._opened.file.get_slice(self._name) if self._whole is None else self._whole
        return values[rows.start : rows.stop]


class Unread(torch.Tensor):
    """Rows of a tensor in a file. Taking fewer of them reads nothing, and all else reads them."""

    source: _Source
    rows: range
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls: type["Unread"], source: _Source, rows: range) -> "Unread":
        self = torch.Tensor._make_wrapper_subclass(
            cls, (len(rows), *source.shape[1:]), dtype=source.dtype, device=torch.device("cpu")
        )
        torch._C._set_throw_on_mutable_data_ptr(self)
        self.source, self.rows = source, rows
        return self

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: torch._ops.OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if torch.Tag.inplace_view in func.tags:
            raise RuntimeError(f"{func} cannot reshape a tensor that is still in its file")
        if func is aten.detach.default:
            return Unread(args[0].source, args[0].rows)
        if func is aten.slice.Tensor:
            given: list[Any] = [*args, *_SLICE_DEFAULTS[len(args) - 1 :]]
            whole, dim, start, stop, step = given
            if dim % whole.dim() == 0 and step == 1 and (rows := whole.rows[start:stop]):
                return Unread(whole.source, rows)
        if func is aten.copy_.default and args[0].is_meta:
            return args[0]  # vLLM counts a layer's values in this way.
        aliased = [
            value
            for value, argument in zip(args, func._schema.arguments, strict=False)
            if argument.alias_info is not None
        ]
        shared = any(isinstance(x, Unread) for x in pytree.tree_leaves((aliased, kwargs)))
        args, kwargs = pytree.tree_map_only(
            Unread, lambda x: x.source.read(x.rows, shared), (args, kwargs or {})
        )
        return func(*args, **kwargs)
