"""The `quantization_config` by which transformers and vLLM select the loader for a folder."""

import json
from typing import Any

from hans_npu.files._source import json_object

__all__ = ["QUANT_METHOD", "quantization_config"]

QUANT_METHOD = "hans_npu"
CONFIG_NAME = "config.json"
_KEY = "quantization_config"


def quantization_config(original: dict[str, Any] | None = None) -> dict[str, Any]:
    """`original` is what the model had before, if it was quantized already."""
    ours = {"quant_method": QUANT_METHOD, "version": 1}
    return ours if original is None else {**ours, "original": original}


def marked(text: str) -> str:
    """The text of a config.json for the compressed model."""
    config = json_object(unmarked(text))
    config[_KEY] = quantization_config(config.get(_KEY))
    return _dump(config)


def unmarked(text: str) -> str:
    """The inverse of `marked`, but for the spacing."""
    config = json_object(text)
    ours = config.get(_KEY)
    if not isinstance(ours, dict) or ours.get("quant_method") != QUANT_METHOD:
        return text
    if ours.get("original") is None:
        del config[_KEY]
    else:
        config[_KEY] = ours["original"]
    return _dump(config)


def _dump(config: dict[str, Any]) -> str:
    return json.dumps(config, indent=2) + "\n"
