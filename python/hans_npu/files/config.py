"""The `quantization_config` by which transformers and vLLM select the loader for a folder."""

import json
from typing import Any

from hans_npu.files._source import UnsupportedFileError, json_object

__all__ = ["QUANT_METHOD", "quantization_config"]

QUANT_METHOD = "hans_npu"
VERSION = 1
CONFIG_NAME = "config.json"
_KEY = "quantization_config"


def quantization_config(original: dict[str, Any] | None = None) -> dict[str, Any]:
    """`original` is what the model had before, if it was quantized already."""
    ours = {"quant_method": QUANT_METHOD, "version": VERSION}
    return ours if original is None else {**ours, "original": original}


def require_servable(ours: dict[str, Any]) -> None:
    """Refuse a `quantization_config` that an engine cannot run from."""
    if (version := ours.get("version", VERSION)) != VERSION:
        raise UnsupportedFileError(
            f"the model is compressed in version {version!r} of the format, and this "
            f"hans_npu reads version {VERSION}: it needs a newer hans_npu"
        )
    if original := ours.get("original"):
        raise UnsupportedFileError(
            f"the model was quantized ({original.get('quant_method')}) before it was compressed, "
            "and an engine runs one quantizer: run 'hans-npu decompress' first"
        )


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
