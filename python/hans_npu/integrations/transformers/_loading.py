"""The step of transformers' weight loading that turns a checkpoint's entries into parameters."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from transformers.core_model_loading import ConversionOps, WeightConverter, is_dtensor

from hans_npu._layers.model import Place, obstacle, usage_in
from hans_npu._layers.skew import copy_skewed, skew_at, skew_of
from hans_npu._layers.weight import CompressedWeight
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.files import safe_open


class CompressedFiles:
    """The compressed ones among a checkpoint's files, open, by the names of their tensors."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.by_tensor: dict[str, safe_open] = {}
        for path in paths:
            if str(path).endswith(".safetensors"):
                file = safe_open(path)
                if file.is_compressed:
                    self.by_tensor |= dict.fromkeys(file.offset_keys(), file)
                else:
                    file.close()

    def __deepcopy__(self, _memo: Any) -> "CompressedFiles":
        return self  # transformers copies a converter for each tensor.

    def close(self) -> None:
        for file in set(self.by_tensor.values()):
            file.close()
        self.by_tensor = {}


class _Unchanged(ConversionOps):
    def convert(self, input_dict: Mapping[str, Any], *_: Any, **context: Any) -> dict[str, Any]:
        return {context["full_layer_name"]: next(iter(input_dict.values()))}


class Loader(WeightConverter):
    """Stands in for one of the model's converters or, without one, takes any other tensor."""

    def __init__(self, files: CompressedFiles, original: WeightConverter | None = None) -> None:
        # On the CPU, so that only the compressed result travels to the device.
        if original is None:
            super().__init__("(.+)", r"\1", [_Unchanged()], force_cpu=True)
        else:
            sources = list(original._original_source_patterns)
            targets = list(original._original_target_patterns)
            super().__init__(sources, targets, original.operations, force_cpu=True)
            self.scope_prefix = original.scope_prefix
            self.base_model_prefix = original.base_model_prefix
        self.files, self.original = files, original
        self.dtype: torch.dtype | None = None
        self.skew = 0

    def add_tensor(
        self, target_key: str, source_key: str, source_pattern: str, future: Any
    ) -> None:
        # transformers has only mapped the entry. Our reader verifies it, names it in an error, and
        # leaves none of the file's pages resident.
        if source_key in self.files.by_tensor:
            future = functools.partial(self._read, source_key)
        elif not callable(future):
            future = future.result
        super().add_tensor(target_key, source_key, source_pattern, future)

    def _read(self, key: str) -> torch.Tensor | CompressedTensor:
        file = self.files.by_tensor[key]
        stored = file.get_compressed(key)
        if self.original is None and self.dtype in (None, stored.dtype):
            self.skew = skew_at(file._plain_offset(key), stored.dtype)
            return stored
        return decompress(stored).to(dtype=self.dtype)

    def convert(self, layer_name: str, model: Any = None, *args: Any, **kwargs: Any) -> Any:
        results = super().convert(layer_name, model, *args, **kwargs)
        return {
            name: _as_loaded(
                model, name, values[0] if isinstance(values, list) else values, self.skew
            )
            for name, values in results.items()
        }


def _as_loaded(
    model: torch.nn.Module, name: str, values: torch.Tensor | CompressedTensor, skew: int
) -> torch.Tensor:
    """`skew` is what compressed `values` would have if they were mapped from the plain file."""
    path, _, attribute = name.rpartition(".")
    place = Place(name, model.get_submodule(path), attribute)
    expected = getattr(place.module, attribute, None)
    if is_dtensor(expected):
        raise ValueError(
            "transformers cannot shard compressed weights: load them with a device_map, "
            "or run 'hans-npu decompress' first"
        )
    if expected is not None and obstacle(place) is None and values.shape == expected.shape:
        skew = skew if isinstance(values, CompressedTensor) else skew_of(values)
        usage = usage_in(place.module, exact=False, was_trainable=True, skew=skew)
        weight = CompressedWeight.of(values, usage)
        if weight.stored.nbytes < weight.nbytes:
            return torch.nn.Parameter(weight, requires_grad=False)
    if not isinstance(values, CompressedTensor):
        return values
    return copy_skewed(decompress(values), skew) if skew else decompress(values)
