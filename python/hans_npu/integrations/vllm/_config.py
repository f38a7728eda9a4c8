"""Shows vLLM the original config of a compressed folder, so that it builds the same model."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import _TYPES
from vllm.utils.torch_utils import common_broadcastable_dtype

from hans_npu.files import UnsupportedFileError, safe_open
from hans_npu.files.config import is_compressed, original_config

# An attribute of the parsed config, which vLLM sends to its workers and keys compiled graphs by.
_MARK = "hans_npu_folder"
# These open the files themselves, and take a layer's format from the dtype that they find there.
_READ_THE_FILES = ("auto-round", "awq", "bitsandbytes", "gptq", "quark", "torchao")


class OriginalConfig:
    """Goes in front of one of vLLM's config parsers, and changes nothing for a plain folder."""

    def parse(
        self, model: str | Path, trust_remote_code: bool, revision: str | None = None, **more: Any
    ) -> tuple[dict[str, Any], Any]:
        fields, config = super().parse(model, trust_remote_code, revision, **more)  # type: ignore[misc]
        # The parser for Mistral's params.json takes ours from config.json into the object alone.
        ours = {"quantization_config": getattr(config, "quantization_config", None)}
        marked = fields if is_compressed(fields) else ours
        if not is_compressed(marked):
            return fields, config
        original = original_config(marked)
        for key in marked.keys() - original.keys():
            vars(config).pop(key, None)
        if quantization := original.get("quantization_config"):
            _require_supported(quantization.get("quant_method"))
            config.quantization_config = quantization
        parts = [getattr(config, name, None) for name in ("vision_config", "encoder_config")]
        if not any(getattr(c, "dtype", None) for c in (config, config.get_text_config(), *parts)):
            config.dtype = _dtype_of_files(str(model), revision)
        setattr(config, _MARK, True)
        return original if marked is fields else fields, config


def is_of_compressed_folder(model_config: Any) -> bool:
    return getattr(model_config.hf_config, _MARK, False)


def _require_supported(method: str | None) -> None:
    if method in _READ_THE_FILES:
        raise UnsupportedFileError(
            f"the model is quantized with {method}, for which vLLM reads the files itself: serve "
            "the folder that 'hans-npu decompress' or hans_npu.restored() gives"
        )


def _dtype_of_files(model: str, revision: str | None) -> torch.dtype | None:
    """As vLLM finds it in plain files."""
    from vllm.model_executor.model_loader import weight_utils

    folder = weight_utils.maybe_download_from_modelscope(model, revision) or model
    if not Path(folder).is_dir():
        folder = weight_utils.download_weights_from_hf(model, None, ["*.safetensors"], revision)
    names = set()
    for path in Path(folder).glob("*.safetensors"):
        with safe_open(path) as file:
            names |= {file.get_slice(name).get_dtype() for name in file.offset_keys()}
    dtypes = {_TYPES[name] for name in names if name in _TYPES}
    return common_broadcastable_dtype(dtypes) if dtypes else None
