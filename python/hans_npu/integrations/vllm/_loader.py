"""vLLM's default loader, which now reads compressed files and can keep weights compressed."""

import contextlib
import copy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import nn
from vllm.distributed import get_world_group
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
from vllm.model_executor.model_loader.ep_weight_filter import should_skip_weight

from hans_npu.files.config import QUANT_METHOD
from hans_npu.integrations.vllm._config import is_of_compressed_folder
from hans_npu.integrations.vllm._options import Options, options_for
from hans_npu.integrations.vllm._reading import tensors_of

_MODELSLIM_DESCRIPTION = "quant_model_description.json"


class HansLoader(DefaultModelLoader):
    """For a plain folder it does what the default loader does, unless it is asked to compress."""

    def __init__(self, load_config: Any) -> None:
        as_usual = copy.copy(load_config)
        if load_config.load_format == QUANT_METHOD:
            as_usual.load_format = "auto"
        if isinstance(extra := load_config.model_loader_extra_config, dict):
            as_usual.model_loader_extra_config = {
                key: value for key, value in extra.items() if key not in Options._fields
            }
        super().__init__(as_usual)
        self._prepared: dict[str, Any] = {}
        self._when_loaded: Any = None

    def load_model(self, vllm_config: Any, model_config: Any, *args: Any, **kwargs: Any) -> Any:
        asked = _take_quantization_flag(vllm_config, model_config)
        unquantized = is_of_compressed_folder(model_config) and not model_config.quantization
        options = options_for(vllm_config, asked or unquantized)
        # A draft model is small, and vLLM goes on to replace its weights with the target's.
        if options is None or _is_draft(vllm_config, model_config):
            return super().load_model(vllm_config, model_config, *args, **kwargs)

        from hans_npu.integrations.vllm._compressing import Compressing

        # vLLM keys its compiled graphs by this config, and not by the loader's.
        model_config.hf_config.hans_npu_options = list(options)
        with contextlib.closing(Compressing(vllm_config, options)) as compressing:
            self._when_loaded = compressing.finish
            try:
                model = super().load_model(vllm_config, model_config, *args, **kwargs)
            finally:
                self._when_loaded = None
            compressing.require_intact()
        return model

    def load_weights(self, model: nn.Module, model_config: Any) -> None:
        super().load_weights(model, model_config)
        if self._when_loaded:
            self._when_loaded(model)

    def _prepare_weights(self, *args: Any, **kwargs: Any) -> Any:
        """Remembered, since it may ask a hub, and a plain folder comes here twice."""
        if (key := repr((args, kwargs))) not in self._prepared:
            self._prepared[key] = super()._prepare_weights(*args, **kwargs)
        return self._prepared[key]

    def _get_weights_iterator(self, source: Any) -> Iterator[tuple[str, torch.Tensor]]:
        _, paths, are_safetensors, *_ = self._prepare_weights(
            source.model_or_path,
            source.subfolder,
            source.revision,
            source.fall_back_to_pt,
            source.allow_patterns_overrides,
        )
        if not (are_safetensors and any(map(_is_compressed, paths))):
            return super()._get_weights_iterator(source)
        self.counter_before_loading_weights = time.perf_counter()
        in_parts = torch.distributed.is_initialized() and get_world_group().world_size > 1
        return (
            (source.prefix + name, tensor)
            for path in sorted(paths)
            for name, tensor in tensors_of(path, self._is_needed, in_parts)
        )

    def _is_needed(self, name: str) -> bool:
        return not should_skip_weight(name, self.local_expert_ids)


class PlainOnly:
    """Goes in front of a loader that reads the files in a way of its own."""

    load_config: Any

    def load_model(self, vllm_config: Any, model_config: Any, *args: Any, **kwargs: Any) -> Any:
        if is_of_compressed_folder(model_config):
            raise ValueError(
                "the model is compressed, which the load format "
                f"{self.load_config.load_format!r} cannot read: drop --load-format"
            )
        return super().load_model(vllm_config, model_config, *args, **kwargs)  # type: ignore[misc]


def _take_quantization_flag(engine: Any, model_config: Any) -> bool:
    """Whether it was given. Without it, vLLM and vllm-ascend build the layers as for any model."""
    if model_config.quantization != QUANT_METHOD:
        return False
    if Path(model_config.model, _MODELSLIM_DESCRIPTION).exists():
        raise ValueError(f"the model is quantized by ModelSlim: drop --quantization {QUANT_METHOD}")
    model_config.quantization = None
    if model_config is engine.model_config:
        engine.quant_config = None
    return True


def _is_draft(engine: Any, model_config: Any) -> bool:
    speculation = engine.speculative_config
    return speculation is not None and model_config is not speculation.target_model_config


def _is_compressed(path: str) -> bool:
    """By safetensors' own reader, so that ours never judges a plain file."""
    with safetensors.safe_open(path, "pt") as file:
        return any(key.startswith(f"{QUANT_METHOD}.") for key in file.metadata() or ())
