"""The quantizer through which `from_pretrained` and `save_pretrained` handle compressed folders."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.core_model_loading import WeightConverter, revert_weight_conversion
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from hans_npu._layers.model import Place, adopt, decompress_model, obstacle
from hans_npu._layers.weight import CompressedWeight
from hans_npu.compressed import CompressedTensor, compress
from hans_npu.files import _format, _header
from hans_npu.files.config import QUANT_METHOD, VERSION, require_servable
from hans_npu.integrations.transformers._loading import CompressedFiles, Loader

# For planning a device map. A little under what real weights save, in bytes a value.
_SAVED_BYTES = {torch.bfloat16: 0.6, torch.float32: 0.6, torch.float16: 0.25}


@register_quantization_config(QUANT_METHOD)
class HansConfig(QuantizationConfigMixin):
    """Pass one to `from_pretrained` to compress a plain checkpoint as it loads."""

    def __init__(self, quant_method: str = QUANT_METHOD, version: int = VERSION) -> None:
        self.quant_method, self.version = quant_method, version  # type: ignore[assignment]

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        require_servable(config_dict)
        return super().from_dict(config_dict, *args, **kwargs)


@register_quantizer(QUANT_METHOD)
class HansQuantizer(HfQuantizer):
    is_trainable = True
    is_compileable = True

    def __init__(self, quantization_config: HansConfig, **kwargs: Any) -> None:
        super().__init__(quantization_config, **kwargs)
        self._files = CompressedFiles(())
        self._dtype_is_unknown = False
        self._conversions: list[Any] = []

    def validate_environment(self, *_: Any, device_map: Any = None, **__: Any) -> None:
        places = set(map(str, device_map.values())) if isinstance(device_map, dict) else set()
        if "disk" in places or ("cpu" in places and len(places) > 1):
            raise ValueError(
                "compressed weights cannot be offloaded: the device_map must be all on the CPU "
                f"or all on NPUs, not on {', '.join(sorted(places))}"
            )

    def update_dtype(self, dtype: torch.dtype) -> torch.dtype:
        # Where the config has none, transformers reads it off the containers.
        self._dtype_is_unknown = dtype == torch.uint8
        return torch.float32 if self._dtype_is_unknown else dtype

    def param_element_size(self, model: Any, param_name: str, param: torch.Tensor) -> float:
        path, _, attribute = param_name.rpartition(".")
        stays = obstacle(Place(param_name, model.get_submodule(path), attribute))
        return param.element_size() - (0 if stays else _SAVED_BYTES[param.dtype])

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        self._files = CompressedFiles(kwargs.get("checkpoint_files") or ())
        if self._dtype_is_unknown:
            _set_dtype(model, self._stored_dtype())

    def _stored_dtype(self) -> torch.dtype:
        for name, file in sorted(self._files.by_tensor.items()):
            dtype = _header.DTYPES.get(file.get_slice(name).get_dtype(), torch.uint8)
            if dtype.is_floating_point and dtype.itemsize > 1:
                return dtype
        return torch.float32

    def update_weight_conversions(self, weight_conversions: list[Any], model: Any) -> list[Any]:
        conversions = [
            Loader(self._files, each) if isinstance(each, WeightConverter) else each
            for each in weight_conversions
        ]
        return [*conversions, Loader(self._files)]

    def get_new_dtype(self, converter: Any, param: Any, dtype: torch.dtype | None) -> Any:
        if isinstance(converter, Loader):
            converter.dtype = dtype
        return super().get_new_dtype(converter, param, dtype)

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        self._files.close()
        # save_pretrained would undo these on the containers, so get_state_dict_and_metadata does.
        used = (c.original if isinstance(c, Loader) else c for c in model._weight_conversions)
        self._conversions = [conversion for conversion in used if conversion is not None]
        model._weight_conversions = []
        for parameter in model.parameters():
            if isinstance(parameter, CompressedWeight):
                parameter.requires_grad_(False)
        adopt(model)
        return model

    def _dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        decompress_model(model)
        return model if dtype in (None, model.config.dtype) else model.to(dtype)

    def is_serializable(self) -> bool:
        return True

    def get_state_dict_and_metadata(self, model: Any) -> tuple[Any, dict[str, str]]:
        if getattr(model, "_hf_peft_config_loaded", False):
            return None, {}  # Only the adapter is saved, as PEFT reads it.
        as_loaded = copy.copy(model)
        as_loaded._weight_conversions = self._conversions
        state = revert_weight_conversion(as_loaded, dict(_untied_state(model)))
        return _format.for_another_writer((name, _stored(x)) for name, x in state.items())


def _set_dtype(model: PreTrainedModel, dtype: torch.dtype) -> None:
    """Of a model still on the meta device. Buffers keep theirs, as when it is built in `dtype`."""
    for parameter in model.parameters():
        if parameter.dtype == torch.float32:
            parameter.data = parameter.data.to(dtype)
    for module in model.modules():
        if isinstance(module, PreTrainedModel):
            module.config.dtype = dtype


def _untied_state(model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    state = model.state_dict(keep_vars=True)
    for name, x in state.items():
        source = model.all_tied_weights_keys.get(name)
        if state.get(source) is not x and name not in (model._keys_to_ignore_on_save or ()):
            yield name, x.detach()


def _stored(x: torch.Tensor) -> CompressedTensor:
    if not isinstance(x, CompressedWeight):
        return compress(x)
    return x.stored if x.part is None and not x.usage.transposed else compress(x.decoded())
