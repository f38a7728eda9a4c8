"""Tables and buffer sizes for the `torch.ops.hans.dense_*` operators."""

from hans_npu._codecs.dense_table import fit_table
from hans_npu.ops.dense import stream_bound

__all__ = ["fit_table", "stream_bound"]
