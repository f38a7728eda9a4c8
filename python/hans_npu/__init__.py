"""Lossless tensor compression and PyTorch operators for Ascend NPUs and their hosts."""

from hans_npu import cpu as cpu
from hans_npu import ops as ops
from hans_npu._core import CorruptDataError as CorruptDataError
