"""The `quantization_config` by which transformers and vLLM select the loader for a folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hans_npu.files import _json
from hans_npu.files._source import StrPath, UnsupportedFileError, located

__all__ = ["QUANT_METHOD", "is_compressed", "original_config", "quantization_config"]

QUANT_METHOD = "hans_npu"
VERSION = 1
# Of a folder of deltas, which no engine can load by itself.
_VERSION_WITH_BASE = 2
CONFIG_NAME = "config.json"
_KEY = "quantization_config"
# transformers takes this for the name of the weights' file, and refuses it in these words. It would
# skip a quantization method that it does not know, and may be told to ignore mismatched sizes.
GUARD_KEY = "transformers_weights"
GUARD = "this folder is compressed: import hans_npu.integrations.transformers, or upgrade it"


def quantization_config(original: dict[str, Any] | None = None) -> dict[str, Any]:
    """`original` is what the model had before, if it was quantized already."""
    ours = {"quant_method": QUANT_METHOD, "version": VERSION}
    return ours if original is None else {**ours, "original": original}


def is_compressed(config: Mapping[str, Any]) -> bool:
    """Whether a parsed config.json is that of a compressed folder."""
    ours = config.get(_KEY)
    return isinstance(ours, Mapping) and ours.get("quant_method") == QUANT_METHOD


def original_config(model: StrPath | Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's config as it was before compression, with its own `quantization_config`.

    Args:
        model: A model folder, its `config.json`, or that file parsed. A plain model's config comes
            back as it is.

    Raises:
        UnsupportedFileError: An engine could not load the folder, as when it holds deltas.
    """
    if not isinstance(model, Mapping):
        path = Path(model, CONFIG_NAME) if Path(model).is_dir() else Path(model)
        text = _json.read_text(path)
        with located(path):
            return original_config(_json.parse_object(text))
    config = dict(model)
    if is_compressed(config):
        config = {key: _unguarded(value) for key, value in _unguarded(config).items()}
        require_loadable(ours := config.pop(_KEY))
        if ours.get("original") is not None:
            config[_KEY] = ours["original"]
    return config


def require_loadable(ours: Mapping[str, Any]) -> None:
    """Refuse a `quantization_config` of ours whose weights an engine cannot read."""
    if "base" in ours:
        raise UnsupportedFileError(
            f"the model is stored as its difference from {ours['base']!r}: restore it with "
            "'hans-npu decompress --base', or with hans_npu.restored(folder, base=...)"
        )
    if (version := ours.get("version", VERSION)) != VERSION:
        raise UnsupportedFileError(
            f"the model is compressed in version {version!r} of the format, and this "
            f"hans_npu reads version {VERSION}: it needs a newer hans_npu"
        )


def marked(text: str, base: str | None = None) -> str:
    """The text of a config.json for the compressed model."""
    config = _json.members(unmarked(text))
    fields = quantization_config()
    if base is not None:
        fields |= {"version": _VERSION_WITH_BASE, "base": base}
    ours = {key: json.dumps(value) for key, value in fields.items()}
    if config.get(_KEY, "null") != "null":
        ours["original"] = config[_KEY]
    config[_KEY] = _json.joined(ours, indent="  ")
    text = guarded(_json.joined(config))
    _json.parse_object(text)  # One level deeper may be too deep to read again.
    return text


def unmarked(text: str) -> str:
    """The inverse of `marked`, but for the spacing."""
    if not is_compressed(_json.parse_object(text)):
        return text
    config = _json.members(_with_guard(text, False))
    config[_KEY] = _json.members(config[_KEY]).get("original", "null")
    if config[_KEY] == "null":
        del config[_KEY]
    return _json.joined(config) + "\n"


def guarded(text: str) -> str:
    """A config.json from which transformers loads nothing unless our integration is imported."""
    return _with_guard(text, True) + "\n"


def _with_guard(text: str, wanted: bool, indent: str = "") -> str:
    """Also in the configs of a model's parts, from which transformers can load each alone."""
    config = _json.members(text)
    if not indent:
        for key, value in config.items():
            if value.startswith("{") and '"model_type"' in value:
                config[key] = _with_guard(value, wanted, "  ")
    if config.get(GUARD_KEY) == json.dumps(GUARD):
        del config[GUARD_KEY]
    if wanted and "model_type" in config:
        config.setdefault(GUARD_KEY, json.dumps(GUARD))
    return _json.joined(config, indent)


def _unguarded(value: Any) -> Any:
    if not isinstance(value, Mapping) or value.get(GUARD_KEY) != GUARD:
        return value
    return {key: each for key, each in value.items() if key != GUARD_KEY}
