"""The releases of transformers that work, what differs between them, and where we step in.

A quantizer's own hooks are not enough. transformers picks one by the config alone, so that a part
of a model, or one that has a quantizer already, would be given the containers as its weights. And
under a quantizer it casts, checks and saves otherwise than it does for a plain folder.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import transformers
from packaging.version import Version

OLDEST = "5.5.4"

if Version(transformers.__version__) < Version(OLDEST):
    raise ImportError(
        f"hans_npu needs transformers {OLDEST} or later, not {transformers.__version__}: "
        "upgrade it, or load a copy made by 'hans-npu decompress'"
    )

from transformers import PreTrainedModel, modeling_utils  # noqa: E402

_forward = inspect.signature(transformers.GenerationMixin.prepare_inputs_for_generation)
# The name under which models take a cache and return it.
CACHE = "cache" if "cache" in _forward.parameters else "past_key_values"

# Each function that is wrapped, with its owner and the leading parameters that its wrapper reads.
_WRAPPED: dict[str, tuple[Any, tuple[str, ...]]] = {
    "get_hf_quantizer": (modeling_utils, ("config", "quantization_config")),
    "load_state_dict": (modeling_utils, ("checkpoint_file", "map_location")),
    "_load_pretrained_model": (
        PreTrainedModel,
        ("model", "state_dict", "checkpoint_files", "load_config"),
    ),
    "save_pretrained": (PreTrainedModel, ("self", "save_directory")),
    "get_memory_footprint": (PreTrainedModel, ("self",)),
    "train": (PreTrainedModel, ("self", "mode")),
}


def wrap(**wrappers: Callable[..., Any]) -> None:
    """Each wrapper takes the original, and then the original's arguments. All or none are set."""
    for name in wrappers:
        owner, expected = _WRAPPED[name]
        function = getattr(owner, name, None)
        found = tuple(inspect.signature(function).parameters) if function else ()
        if found[: len(expected)] != expected:
            raise ImportError(
                f"transformers {transformers.__version__} has changed {name}, which hans_npu "
                "builds on: upgrade hans_npu, or load a copy made by 'hans-npu decompress'"
            )
    for name, wrapper in wrappers.items():
        owner = _WRAPPED[name][0]
        wrapped = _around(getattr(owner, name), wrapper)
        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        setattr(owner, name, staticmethod(wrapped) if is_static else wrapped)


def _around(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return wrapped


def own_quantization(config: Any) -> Any:
    """Later releases also look for it in the config of a composite model's decoder."""
    holders = config, config.get_text_config(decoder=True)
    return next(filter(None, (getattr(c, "quantization_config", None) for c in holders)), None)
