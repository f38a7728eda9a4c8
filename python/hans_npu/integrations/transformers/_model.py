"""What a transformers model with compressed weights says of itself."""

import warnings
from collections.abc import Callable
from typing import Any

from hans_npu._layers.places import Place
from hans_npu._layers.weight import CompressedWeight
from hans_npu.files.config import QUANT_METHOD


def place_of(model: Any, name: str) -> Place:
    path, _, attribute = name.rpartition(".")
    return Place(name, model.get_submodule(path), attribute)


def names_of(model: Any, name: str) -> list[str]:
    """All that the parameter will have, once the model has tied its weights."""
    ties = model.all_tied_weights_keys
    source = ties.get(name, name)
    return [source, *(target for target in ties if ties[target] == source)]


def conversions_of(model: Any) -> list[Any] | None:
    """Those that the model was loaded with. In an old pickle, its quantizer has them."""
    kept = getattr(vars(model).get("hf_quantizer"), "_conversions", None)
    return kept or getattr(model, "_weight_conversions", None)


def memory_footprint(original: Callable[..., int], self: Any, *args: Any, **kwargs: Any) -> int:
    weights = [p for p in self.parameters() if isinstance(p, CompressedWeight)]
    held = {id(weight.stored): weight.stored.nbytes for weight in weights}
    plain = sum(weight.numel() * weight.element_size() for weight in weights)
    return original(self, *args, **kwargs) - plain + sum(held.values())


def train(original: Callable[..., Any], self: Any, mode: bool = True) -> Any:
    """`Trainer` takes the model, and would go on to train little but its norms."""
    is_ours = vars(self).get("quantization_method") == QUANT_METHOD
    if mode and is_ours and not hasattr(self, "peft_config"):
        warnings.warn(
            "the model's compressed weights are frozen, and will not be trained: attach an "
            "adapter, or call hans_npu.decompress_model(model) first",
            stacklevel=3,
        )
    return original(self, mode)
