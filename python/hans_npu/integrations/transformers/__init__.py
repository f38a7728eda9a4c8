"""Importing this lets `from_pretrained` open compressed folders. See docs/transformers.md."""

from hans_npu.integrations.transformers._cache import CompressedCache
from hans_npu.integrations.transformers._quantizer import HansConfig

__all__ = ["CompressedCache", "HansConfig"]
