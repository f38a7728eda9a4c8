"""`HansConfig`, and the quantizer that marks a model as one that is loaded and saved compressed."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from transformers import PreTrainedConfig
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from hans_npu._layers.contents import require_codec
from hans_npu._layers.model import decompress_model
from hans_npu._layers.places import is_skipped, obstacle
from hans_npu.files import UnsupportedFileError
from hans_npu.files.config import (
    GUARD,
    GUARD_KEY,
    QUANT_METHOD,
    VERSION,
    is_compressed,
    require_loadable,
)
from hans_npu.integrations.transformers import _model, _releases

# For planning a device map. A little under what real weights save, in bytes a value.
_SAVED_BYTES = {torch.bfloat16: 0.6, torch.float32: 0.6, torch.float16: 0.25}
_SAVED_BYTES_IN_FLAT = _SAVED_BYTES | {torch.bfloat16: 0.45}
_OPTIONS = "exact", "skip", "codec"


@register_quantization_config(QUANT_METHOD)
class HansConfig(QuantizationConfigMixin):
    """A `quantization_config` with which `from_pretrained` keeps the weights compressed.

    `exact`, `skip` and `codec` are those of `compress_model`. `quant_method` and `version` are for
    transformers, which reads them from a saved config.
    """

    # For one that was pickled without them.
    exact: bool = False
    skip: tuple[str, ...] = ()
    codec: str = "dense"

    def __init__(
        self,
        exact: bool = False,
        skip: Collection[str] = (),
        codec: str = "dense",
        *,
        quant_method: str = QUANT_METHOD,
        version: int = VERSION,
    ) -> None:
        if not isinstance(exact, bool):
            raise TypeError(f"exact must be True or False, not {exact!r}")
        patterns = [skip] if isinstance(skip, str) else skip
        if not isinstance(patterns, Collection) or not all(isinstance(p, str) for p in patterns):
            raise TypeError(f"skip must hold patterns for names, not {skip!r}")
        require_codec(codec)
        self.exact, self.skip, self.codec = exact, tuple(patterns), codec
        self.quant_method, self.version = quant_method, version  # type: ignore[assignment]

    @classmethod
    def from_dict(cls, config_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Make one from the `quantization_config` of a saved model."""
        require_loadable(config_dict)
        options = {name: config_dict[name] for name in _OPTIONS if name in config_dict}
        return super().from_dict(options, *args, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """Return it as a saved config has it. Options at their defaults are left out."""
        fields = {"quant_method": self.quant_method, "version": self.version}
        chosen = (name for name in _OPTIONS if getattr(self, name) != getattr(HansConfig, name))
        return fields | {name: getattr(self, name) for name in chosen}


@register_quantizer(QUANT_METHOD)
class HansQuantizer(HfQuantizer):
    """It leaves `is_quantized` unset, for which transformers would refuse casts and `Trainer`."""

    is_trainable = True
    is_compileable = True
    quantization_config: HansConfig

    def __init__(self, quantization_config: HansConfig, **kwargs: Any) -> None:
        super().__init__(quantization_config, **kwargs)
        self.was_requested = True
        self.codec: str | None = quantization_config.codec  # None keeps each tensor's own.
        self.has_loaded = False

    @classmethod
    def for_folder(cls, mark: Mapping[str, Any]) -> "HansQuantizer":
        """For a compressed folder that is loaded without a `HansConfig`."""
        self = cls(HansConfig.from_dict(mark))
        self.was_requested, self.codec = False, mark.get("codec")
        return self

    def param_element_size(self, model: Any, param_name: str, param: torch.Tensor) -> float:
        if not self.compresses(model, param_name):
            return param.element_size()
        saved = _SAVED_BYTES if self.codec == "dense" else _SAVED_BYTES_IN_FLAT
        return param.element_size() - saved[param.dtype]

    def compresses(self, model: Any, name: str) -> bool:
        """Whether this entry of the model's state is one to compress, whatever its values."""
        place = _model.place_of(model, name)
        if place.attribute not in place.module._parameters or obstacle(place) is not None:
            return False
        return not is_skipped(_model.names_of(model, name), self.quantization_config.skip)

    def preprocess_model(self, model: Any, *_: Any, **__: Any) -> None:
        pass

    def postprocess_model(self, model: Any, **_: Any) -> None:
        if not self.has_loaded:
            self.remove_quantization_config(model)

    def mark(self, model: Any) -> None:
        self.has_loaded = True
        model.hf_quantizer, model.quantization_method = self, QUANT_METHOD
        model.config.quantization_config = self.quantization_config

    def remove_quantization_config(self, model: Any) -> None:
        model._weight_conversions = _model.conversions_of(model)
        for name in ("hf_quantizer", "quantization_method", "is_quantized"):
            vars(model).pop(name, None)
        for config in _configs_in(model.config):
            config.pop("_is_quantized", None)
            if mark_in(config) is not None:
                del config["quantization_config"]

    on_decompressed = remove_quantization_config  # decompress_model calls it.

    def dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        decompress_model(model)
        return model if dtype in (None, model.dtype) else model.to(dtype)

    def is_serializable(self) -> bool:
        return True


def mark_in(fields: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Our `quantization_config` among a config's fields, whether or not it has been parsed."""
    mark = fields.get("quantization_config")
    if isinstance(mark, HansConfig):
        return mark.to_dict()
    return mark if is_compressed(fields) else None


def choose_quantizer(
    original: Callable[..., Any], config: Any, quantization_config: Any, *args: Any, **kwargs: Any
) -> Any:
    """Let transformers choose as for the plain folder. Ours serves where it chooses none."""
    mark = _unmark(config)
    own = _releases.own_quantization(config)
    if is_compressed({"quantization_config": quantization_config}):
        quantization_config = HansConfig.from_dict(quantization_config)
    if own and isinstance(quantization_config, HansConfig):
        raise ValueError(
            f"the model is quantized ({dict(own).get('quant_method')}), and its weights are held "
            "by that method: load it without a HansConfig"
        )
    quantizer, config, *rest = original(config, quantization_config, *args, **kwargs)
    if quantizer is None and mark is not None:
        if own:
            raise UnsupportedFileError(
                f"the model was quantized ({dict(own).get('quant_method')}) before it was "
                "compressed, by a method that transformers does not know: import the package "
                "that registers it, or serve the folder with vLLM"
            )
        quantizer = HansQuantizer.for_folder(mark)
    return quantizer, config, *rest


def _unmark(config: PreTrainedConfig) -> Mapping[str, Any] | None:
    """Make it the plain folder's config, and return the mark that it had."""
    outermost = mark_in(vars(config))
    for fields in _configs_in(config):
        if fields.get(GUARD_KEY) == GUARD:
            del fields[GUARD_KEY]
        if (mark := mark_in(fields)) is not None:
            require_loadable(mark)
            del fields["quantization_config"]
            if mark.get("original") is not None:
                fields["quantization_config"] = mark["original"]
    return outermost


def _configs_in(config: PreTrainedConfig) -> list[dict[str, Any]]:
    """The fields of the config and of each one inside it, to be edited in place."""
    found = [vars(config)]
    for value in vars(config).values():
        if isinstance(value, PreTrainedConfig):
            found += _configs_in(value)
        elif isinstance(value, dict) and "model_type" in value:
            found.append(value)
    return found
