"""Where a worker holds the values that deltas apply to, and how they reach its layers.

A layer is updated in place if it serves its values as they are loaded. On a CPU, vLLM packs plain
linear layers, so theirs are kept beside them and packed again. Any other layer goes through vLLM's
own reloading, from copies on the host of the trainer's tensors.
"""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.layers.vocab_parallel_embedding import (
    ParallelLMHead,
    VocabParallelEmbedding,
)
from vllm.model_executor.model_loader import reload

from hans_npu._runtime.backend import plain
from hans_npu._runtime.memory import has_memory
from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm.updates._trace import Slot, Write, writes_of
from hans_npu.integrations.vllm.updates._wire import Cut

# These change no value. What they may do to a shape or a format is looked for.
_PLAIN_METHODS = {
    "NoneType",
    "UnquantizedLinearMethod",
    "UnquantizedEmbeddingMethod",
    "AscendUnquantizedLinearMethod",
}


class Targets:
    """`held[i]` has this worker's values of `cuts[i]`. After writing them, call `settle`."""

    def __init__(
        self, model: nn.Module, model_config: Any, checkpoint: Mapping[str, torch.Tensor]
    ) -> None:
        self._model, self._model_config = model, model_config
        self.cuts: list[Cut] = []
        self.held: list[torch.Tensor] = []
        self._unpacked: dict[nn.Module, dict[str, torch.Tensor]] = {}
        self._copies: dict[str, torch.Tensor] = {}
        writes = self._trace(checkpoint)
        if writes is None:
            layers, names, writes = set(model.modules()), set(checkpoint), []
        else:
            _require_whole_layers(writes)
            layers, names = _to_reload(writes)
        for write in writes:
            if write.slot.layer not in layers and write.cut and write.numel:
                values = self._values_of(write.slot).view(-1)
                self.cuts.append(write.cut)
                self.held.append(values[write.first :][: write.numel].view(write.cut.shape))
        for name, x in checkpoint.items():
            if name in names:
                self._copies[name] = torch.zeros_like(x, device="cpu")
                self.cuts.append(Cut.showing(name, x))
                self.held.append(self._copies[name])
        # Attention layers derive tensors from the others' weights, when reloading ends.
        self._reloaded = nn.ModuleList(
            layer
            for layer in model.modules()
            if layer in layers or hasattr(layer, "process_weights_after_loading")
            if layer is not model or layer in layers
        )
        self._packed = [layer for layer in model.modules() if hasattr(layer, "cpu_linear")]

    def settle(self) -> None:
        for layer in self._reloaded:
            _releases.pack_experts_when_reloaded(layer)
        with _without_reload_warnings():
            reload.initialize_layerwise_reload(self._reloaded)
            try:
                if self._copies:
                    # A loader may keep what it is given, or work on it in place.
                    copies = ((name, x.clone()) for name, x in self._copies.items())
                    self._model.load_weights(copies)  # type: ignore[operator]
            finally:
                reload.finalize_layerwise_reload(self._reloaded, self._model_config)
        for layer in self._packed:
            self._pack(layer)

    def _pack(self, layer: Any) -> None:
        """Also a head that is tied to the embedding, which vLLM's reloading passes over."""
        for name, values in self._unpacked.get(layer, {}).items():
            setattr(layer, name, nn.Parameter(values, requires_grad=False))
        if not _is_plain(layer) or not layer.weight.numel() or layer.weight.dim() != 2:
            return
        if isinstance(layer, VocabParallelEmbedding) and not isinstance(layer, ParallelLMHead):
            # vLLM packs an embedding too, though few models ever multiply by it.
            def pack_then_multiply(*arguments: Any) -> torch.Tensor:
                layer.quant_method.process_weights_after_loading(layer)
                return layer.cpu_linear(*arguments)

            layer.cpu_linear = pack_then_multiply
        else:
            layer.quant_method.process_weights_after_loading(layer)

    def _trace(self, checkpoint: Mapping[str, torch.Tensor]) -> list[Write] | None:
        """None if the model's loader needs values. It raises for a name or shape that is wrong."""
        reload.initialize_layerwise_reload(self._model)
        try:
            for layer in self._model.modules():
                for x in (*layer._parameters.values(), *layer._buffers.values()):
                    _unwrap_loader(x)
            return writes_of(self._model, checkpoint)
        except (NotImplementedError, RuntimeError) as error:
            if "meta" not in str(error).lower():
                raise
            return None
        finally:
            restore(self._model, self._model_config)

    def _values_of(self, slot: Slot) -> torch.Tensor:
        if _is_as_loaded(slot):
            return getattr(slot.layer, slot.name).data
        unpacked = self._unpacked.setdefault(slot.layer, {})
        if slot.name not in unpacked:
            unpacked[slot.name] = torch.zeros(slot.shape, dtype=slot.dtype, device="cpu")
        return unpacked[slot.name]


def restore(model: nn.Module, model_config: Any) -> None:
    """Undo `initialize_layerwise_reload`, before anything has been loaded."""
    with _without_reload_warnings():
        reload.finalize_layerwise_reload(model, model_config)


@contextlib.contextmanager
def _without_reload_warnings() -> Iterator[None]:
    """vLLM warns of each layer that it was not given."""
    logger = logging.getLogger(reload.layerwise.__name__)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def _unwrap_loader(x: Any) -> None:
    while getattr(getattr(x, "weight_loader", None), "__name__", "") == "online_process_loader":
        x.weight_loader = x.weight_loader.__wrapped__


def _is_plain(layer: nn.Module) -> bool:
    return type(getattr(layer, "quant_method", None)).__name__ in _PLAIN_METHODS


def _is_as_loaded(slot: Slot) -> bool:
    x = getattr(slot.layer, slot.name, None)
    return (
        isinstance(x, torch.Tensor)
        and (x.shape, x.dtype) == (slot.shape, slot.dtype)
        and has_memory(x)
        and x.is_contiguous()
        and plain(x) is x
    )


def _needs_no_reload(write: Write) -> bool:
    layer = write.slot.layer
    if write.cut is None or not _is_plain(layer) or len(write.slot.shape) > 2:
        return False
    derives_tensors = any(isinstance(value, torch.Tensor) for value in vars(layer).values())
    return not derives_tensors and (hasattr(layer, "cpu_linear") or _is_as_loaded(write.slot))


def _to_reload(writes: list[Write]) -> tuple[set[nn.Module], set[str]]:
    """Layers and the checkpoint's names. vLLM reloads a layer whole, and loads a tensor whole."""
    layers: set[nn.Module] = set()
    names: set[str] = set()
    found = [write for write in writes if not _needs_no_reload(write)]
    while found:
        for write in found:
            layers.update(write.slot.layer.modules())
            names.update(write.sources)
        found = [
            write
            for write in writes
            if (write.slot.layer in layers or not names.isdisjoint(write.sources))
            and not (write.slot.layer in layers and names.issuperset(write.sources))
        ]
    return layers, names


def _require_whole_layers(writes: list[Write]) -> None:
    """A fused layer of which only some parts are sent would lose the others."""
    counts: Counter[Slot] = Counter()
    for write in writes:
        counts[write.slot] += write.numel
    for write in writes:
        slot = write.slot
        is_matrix = isinstance(slot.layer, LinearBase) and slot.name == "weight"
        if is_matrix and counts[slot] < slot.shape.numel():
            raise ValueError(
                f"{min(write.sources, default='a tensor')!r} fills only part of the server's "
                f"{slot.layer.prefix}: send all of the model's weights"
            )
