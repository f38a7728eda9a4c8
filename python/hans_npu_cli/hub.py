"""Turns what the user named into a local path, downloading it if it is a hub model."""

import errno
import os
import re
import sys
from pathlib import Path

# The same weights in other formats: repositories often hold several.
_NOT_FETCHED = [
    *("*.bin", "*.bin.index*.json", "*.pt", "*.pth", "*.ckpt", "*.gguf"),
    *("*.h5", "*.msgpack", "*.ot", "*.tflite", "*.onnx", "*.onnx_data"),
    *("onnx/*", "openvino/*", "coreml/*"),
]


def resolve(name: str, revision: str | None = None) -> Path:
    if os.path.lexists(name) or not _could_be_on_hub(name):
        return Path(name)
    import huggingface_hub
    from huggingface_hub import errors, utils

    if not sys.stderr.isatty():
        utils.disable_progress_bars()
    try:
        return Path(
            huggingface_hub.snapshot_download(name, revision=revision, ignore_patterns=_NOT_FETCHED)
        )
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise FileNotFoundError(
            errno.ENOENT, "is no file or folder, and no model that the hub lets you read", name
        ) from None
    except Exception as error:  # Its transports raise errors with no common base.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConnectionError(
            f"{name}: is no file or folder, and the download from the hub failed: {cause}"
        ) from None


def _could_be_on_hub(name: str) -> bool:
    """A mistyped path should not be sent to the hub."""
    looks_local = name.endswith(".safetensors") or os.path.isdir(os.path.dirname(name))
    return not looks_local and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) is not None
