"""`save_pretrained` of a model whose config says that its folder is compressed."""

import copy
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from transformers.core_model_loading import revert_weight_conversion
from transformers.integrations.accelerate import load_offloaded_parameter

from hans_npu._layers.weight import CompressedWeight
from hans_npu._runtime.ties import identity
from hans_npu.compressed import CompressedTensor, compress
from hans_npu.files import _format, _manifest
from hans_npu.files.config import CONFIG_NAME, guarded
from hans_npu.integrations.transformers._conversions import EachValue, with_steps
from hans_npu.integrations.transformers._model import conversions_of
from hans_npu.integrations.transformers._quantizer import HansConfig, HansQuantizer, mark_in


class _Prepared(HansQuantizer):
    """Only a quantizer can give transformers the metadata of its files."""

    def __init__(self, state: dict[str, torch.Tensor], metadata: dict[str, str]) -> None:
        super().__init__(HansConfig())
        self._contents = state, metadata

    def get_state_dict_and_metadata(self, model: Any) -> tuple[Any, dict[str, str]]:
        return self._contents


def save(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    if mark_in(vars(self.config)) is None:
        return original(self, *args, **kwargs)
    # What follows is set on a shallow copy, so that other threads may go on using the model.
    model = copy.copy(self)
    call = inspect.signature(original).bind(model, *args, **kwargs)
    call.apply_defaults()
    options, model.hf_quantizer = call.arguments, None
    if getattr(model, "_hf_peft_config_loaded", False) or options.get("distributed_checkpoint"):
        return original(*call.args, **call.kwargs)

    state = _untied(self, options["state_dict"])
    if options["save_original_format"]:
        state = _as_in_the_checkpoint(self, state)
    stored = ((name, _stored(state.pop(name))) for name in list(state))
    model.hf_quantizer = _Prepared(*_format.for_another_writer(stored))
    options["save_original_format"] = False
    vars(model).pop("hf_device_map", None)  # Nothing is left to fetch from an offload.

    def finish() -> None:
        config = Path(options["save_directory"], CONFIG_NAME)
        if options["is_main_process"] and config.is_file():
            config.write_text(guarded(config.read_text("utf-8")), "utf-8")
            config.with_name(_manifest.NAME).unlink(missing_ok=True)

    def upload(*args: Any, **kwargs: Any) -> Any:
        finish()
        return self._upload_modified_files(*args, **kwargs)

    model._upload_modified_files = upload
    result = original(*call.args, **call.kwargs)
    finish()
    return result


def _untied(model: Any, given: Mapping[str, torch.Tensor] | None) -> dict[str, Any]:
    state = dict(model.state_dict(keep_vars=True) if given is None else given)
    for name in model._keys_to_ignore_on_save or ():
        state.pop(name, None)
    for name, x in state.items():
        if x.is_meta:
            state[name] = load_offloaded_parameter(model, name)
    for name, source in model.all_tied_weights_keys.items():
        if name in state and source in state and identity(state[name]) == identity(state[source]):
            del state[name]
    return {name: x.detach() for name, x in state.items()}


def _as_in_the_checkpoint(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Splits fused experts and the like again, with one of them decoded at a time."""
    codec = "dense"

    def decoded(x: torch.Tensor, _name: str) -> torch.Tensor:
        nonlocal codec
        codec = x.stored.codec if isinstance(x, CompressedWeight) else "dense"
        return x.decoded() if isinstance(x, CompressedWeight) else x

    model = copy.copy(model)
    if (conversions := conversions_of(model)) is not None:
        encoded = EachValue(lambda x, _name: compress(x, codec))
        model._weight_conversions = with_steps(conversions, encoded, EachValue(decoded))
    return revert_weight_conversion(model, state)


def _stored(x: torch.Tensor | CompressedTensor) -> CompressedTensor:
    if isinstance(x, CompressedWeight):
        return x.as_stored()
    return x if isinstance(x, CompressedTensor) else compress(x)
