"""Importing this lets `from_pretrained` open compressed folders. See docs/transformers.md."""

from hans_npu.integrations.transformers import _releases  # First: it refuses an old release.

# isort: split
from hans_npu.integrations.transformers import _loading, _model, _quantizer, _saving
from hans_npu.integrations.transformers._cache import CompressedCache
from hans_npu.integrations.transformers._quantizer import HansConfig

__all__ = ["CompressedCache", "HansConfig"]

_releases.wrap(
    get_hf_quantizer=_quantizer.choose_quantizer,
    load_state_dict=_loading.read_state,
    _load_pretrained_model=_loading.load_weights,
    save_pretrained=_saving.save,
    get_memory_footprint=_model.memory_footprint,
    train=_model.train,
)
