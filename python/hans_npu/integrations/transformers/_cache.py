"""A KV cache that holds its past in compressed pages."""

from typing import Any

import torch
from transformers import PreTrainedConfig
from transformers.cache_utils import DynamicCache, DynamicLayer

from hans_npu._layers.pages import PageCoder, PagedTensor


def _states(name: str) -> Any:
    """`keys` or `values`, for the code in transformers that reads or replaces them whole."""

    def read(layer: "CompressedLayer") -> torch.Tensor | None:
        return layer.paged[name].whole() if name in layer.paged else None

    def replace(layer: "CompressedLayer", states: torch.Tensor | None) -> None:
        layer.paged.pop(name, None)
        if states is not None:
            layer.paged[name] = PagedTensor(states, layer.coder)
            layer.paged[name].extend(states)

    return property(read, replace)


class CompressedLayer(DynamicLayer):
    keys, values = _states("keys"), _states("values")

    def __init__(self, coder: PageCoder) -> None:
        self.coder = coder
        self.paged: dict[str, PagedTensor] = {}
        super().__init__()

    def lazy_initialization(self, key_states: torch.Tensor, value_states: torch.Tensor) -> None:
        self.dtype, self.device = key_states.dtype, key_states.device
        self.paged.clear()
        self.is_initialized = True

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.get_seq_length():
            self.lazy_initialization(key_states, value_states)
            self.paged["keys"] = PagedTensor(key_states, self.coder)
            self.paged["values"] = PagedTensor(value_states, self.coder)
        return self.paged["keys"].extend(key_states), self.paged["values"].extend(value_states)

    def get_seq_length(self) -> int:
        return self.paged["keys"].tokens if "keys" in self.paged else 0

    def reset(self) -> None:
        self.paged.clear()
        self.is_initialized = False

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove >= 0:  # Releases differ in what this means.
            super().crop(tokens_to_remove)
            return
        for paged in self.paged.values():
            paged.truncate(max(paged.tokens + int(tokens_to_remove), 0))

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        self.select(beam_idx.tolist(), beam_idx)

    def select(self, rows: list[int], index: torch.Tensor) -> None:
        for paged in self.paged.values():
            paged.select(rows, index)

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.reorder_cache(self._rows().repeat_interleave(repeats))

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self.paged:
            self.reorder_cache(self._rows()[torch.as_tensor(indices).cpu()])

    def _rows(self) -> torch.Tensor:
        return torch.arange(self.paged["keys"].batch if self.paged else 0, device="cpu")


class CompressedCache(DynamicCache):
    """A KV cache for transformers that returns the bits of a `DynamicCache`, in less memory.

    Only full-attention layers are compressed. The others, whose size has a bound, stay plain.

    Args:
        config: The model's config.
        page_tokens: A layer compresses its tokens in pages of this many.
        on_host: Keep the compressed pages in host memory, and not on the NPU.
    """

    def __init__(
        self, config: PreTrainedConfig, *, page_tokens: int = 128, on_host: bool = False
    ) -> None:
        if not isinstance(config, PreTrainedConfig):
            raise TypeError(f"config must be the model's config, not {type(config).__name__}")
        super().__init__(config=config)
        self._coder = PageCoder(page_tokens, on_host)
        self._last_layer = -1
        for index, layer in enumerate(self.layers):
            if type(layer) is DynamicLayer:
                self.layers[index], self._last_layer = CompressedLayer(self._coder), index
        self._latest_layer = -1

    @property
    def nbytes(self) -> int:
        """The memory that its keys and values take, on the device and the host together."""
        total = 0
        for layer in self.layers:
            if isinstance(layer, CompressedLayer):
                total += sum(paged.nbytes for paged in layer.paged.values())
            elif isinstance(layer, DynamicLayer) and layer.is_initialized:
                total += layer.keys.nbytes + layer.values.nbytes  # type: ignore[union-attr]
        return total

    @torch.compiler.disable  # Pages come and go with the data, which no graph can follow.
    def update(
        self,
        key_states: torch.Tensor,
        value_states: torch.Tensor,
        layer_idx: int,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Add new tokens to a layer, and return all of that layer's keys and values, decoded."""
        states = super().update(key_states, value_states, layer_idx, *args, **kwargs)
        # Where the last layers borrow others' states, a step's end shows only as the next begins.
        if layer_idx == self._last_layer or layer_idx <= self._latest_layer < self._last_layer:
            self._coder.settle()
        self._latest_layer = layer_idx
        return states

    def crop(self, tokens_to_remove: int) -> None:
        """Drop the latest tokens, as `DynamicCache.crop` does."""
        super().crop(tokens_to_remove)
        self._coder.settle()

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        """Reorder the batch for beam search. Beams share their compressed pages."""
        rows = beam_idx.tolist()  # Once, since it waits for the device.
        for layer in self.layers:
            if isinstance(layer, CompressedLayer):
                layer.select(rows, beam_idx)
            else:
                layer.reorder_cache(beam_idx)  # type: ignore[arg-type]
