"""Turns what the user named into a local path, downloading it if it is a hub model."""

import errno
import os
import re
import sys
from pathlib import Path

from hans_npu.files._base import HubModel
from hans_npu.files._source import StrPath, UnsupportedFileError

_MODELSCOPE = "modelscope://"
_PART = r"\w[\w.-]*"
# The same weights in other formats: repositories often hold several.
_TORCH_FILES = ["*.bin", "*.bin.index*.json", "*.pt", "*.pth", "*.ckpt"]
_NOT_FETCHED = [
    *("*.gguf", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.onnx", "*.onnx_data"),
    *("onnx/*", "openvino/*", "coreml/*"),
]


def resolve_base(text: str, archive: bool) -> StrPath:
    """A hub model may be followed by @REVISION, which is how a delta names it."""
    name, _, revision = text.partition("@")
    if os.path.lexists(text) or (path := resolve(name, revision or None, archive)) == Path(name):
        return text
    return HubModel(f"{name}@{path.name}" if path.parent.name == "snapshots" else text, path)


def resolve(name: str, revision: str | None = None, archive: bool = False) -> Path:
    if name.startswith(_MODELSCOPE):
        download, model = _from_modelscope, name.removeprefix(_MODELSCOPE)
    elif os.path.lexists(name) or not _could_be_on_hub(name):
        return Path(name)
    else:
        download, model = _from_hugging_face, name
    try:
        path = download(model, revision, _NOT_FETCHED + ([] if archive else _TORCH_FILES))
    except UnsupportedFileError:
        raise
    except Exception as error:  # Their transports raise errors with no common base.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConnectionError(
            f"{name}: is no file or folder, and the download from the hub failed: {cause}"
        ) from None
    if path is None:
        raise FileNotFoundError(
            errno.ENOENT, "is no file or folder, and no model that the hub lets you read", name
        )
    return Path(path)


def _from_hugging_face(name: str, revision: str | None, ignored: list[str]) -> StrPath | None:
    import huggingface_hub
    from huggingface_hub import errors, utils

    if not sys.stderr.isatty():
        utils.disable_progress_bars()
    try:
        return huggingface_hub.snapshot_download(name, revision=revision, ignore_patterns=ignored)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        return None


def _from_modelscope(name: str, revision: str | None, ignored: list[str]) -> StrPath | None:
    try:
        from modelscope_hub import HubApi, errors
    except ImportError:
        raise UnsupportedFileError(
            f"{name}: ModelScope needs its client: pip install 'hans_npu[modelscope]'"
        ) from None
    if not re.fullmatch(f"{_PART}/{_PART}", name):
        return None
    try:
        # It has two sites, and this finds the one with the model.
        api = HubApi(endpoint=HubApi().resolve_endpoint_for_read(name))
        return api.download_repo(name, "model", revision=revision, ignore_patterns=ignored)
    except (errors.NotExistError, errors.AuthenticationError, errors.PermissionDeniedError):
        return None


def _could_be_on_hub(name: str) -> bool:
    """A mistyped path should not be sent to the hub."""
    looks_local = name.endswith(".safetensors") or os.path.isdir(os.path.dirname(name))
    return not looks_local and re.fullmatch(f"{_PART}(/{_PART})?", name) is not None
