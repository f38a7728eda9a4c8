"""Where a model's `load_weights` puts each tensor of a checkpoint, found without any values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hans_npu._runtime.memory import has_memory
from hans_npu.integrations.vllm.updates._wire import Cut

_FILLS = (torch.ops.aten.fill_.Scalar, torch.ops.aten.zero_.default)


class Slot(NamedTuple):
    """A layer's parameter or buffer, as it is before vLLM processes it."""

    layer: nn.Module
    name: str
    shape: torch.Size
    dtype: torch.dtype


class Write(NamedTuple):
    """A plain copy has its cut of one tensor, and the consecutive values that it fills."""

    slot: Slot
    sources: frozenset[str]
    numel: int
    cut: Cut | None = None
    first: int = 0


def writes_of(model: Any, checkpoint: Mapping[str, torch.Tensor]) -> list[Write]:
    """The checkpoint is on the meta device. The model is unprocessed, and is left as it is."""
    with _Tracer(model, checkpoint) as tracer, torch.no_grad():
        model.load_weights(checkpoint.items())
    return tracer.writes


def _memory(x: torch.Tensor) -> int:
    """The same for a tensor and its views. Meta tensors have no address."""
    return x.untyped_storage()._cdata if x.is_meta or has_memory(x) else id(x)


class _Tracer(TorchDispatchMode):
    def __init__(self, model: nn.Module, checkpoint: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.writes: list[Write] = []
        self._slots = {
            _memory(x): Slot(layer, name, x.shape, x.dtype)
            for layer in model.modules()
            for name, x in (layer._parameters | layer._buffers).items()
            if x is not None
        }
        self._untouched = {_memory(x): (name, x.dtype) for name, x in checkpoint.items()}
        self._sources = {memory: frozenset([name]) for memory, (name, _) in self._untouched.items()}
        self._kept: list[Any] = []  # So that no storage's number is used again.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        sources = frozenset().union(*(self._sources.get(_memory(x), ()) for x in given))
        if func._schema.is_mutable:
            target = (kwargs or {}).get("out", given[0])
            if slot := self._slots.get(_memory(target)):
                if func not in _FILLS:
                    self.writes.append(self._write(func, slot, sources, target, given[-1]))
                return target
            self._untouched.pop(_memory(target), None)
        result = func(*args, **(kwargs or {}))
        self._kept.append(result)
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor) and _memory(x) not in self._slots:
                self._sources[_memory(x)] = sources
        return result

    def _write(
        self, func: Any, slot: Slot, sources: frozenset[str], to: torch.Tensor, x: torch.Tensor
    ) -> Write:
        name, dtype = self._untouched.get(_memory(x), ("", None))
        is_plain = (
            func is torch.ops.aten.copy_.default
            and dtype == x.dtype == to.dtype == slot.dtype
            and x.shape == to.shape
            and to.is_contiguous()
            # vLLM leaves biases where they are. `first` must count from their start too.
            and getattr(slot.layer, slot.name).storage_offset() == 0
        )
        cut = Cut.showing(name, x) if is_plain else None
        return Write(slot, sources, to.numel(), cut, int(to.storage_offset()))
