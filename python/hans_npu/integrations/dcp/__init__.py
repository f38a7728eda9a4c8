"""Compressed storage for `torch.distributed.checkpoint`. See docs/sharded-checkpoints.md."""

from hans_npu.integrations.dcp._index import is_complete
from hans_npu.integrations.dcp._reader import CompressedReader
from hans_npu.integrations.dcp._writer import CompressedWriter

__all__ = ["CompressedReader", "CompressedWriter", "is_complete"]
