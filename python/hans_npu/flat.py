"""Buffer sizes for the `torch.ops.hans.flat_*` operators."""

from hans_npu.ops.flat import stream_bound

__all__ = ["stream_bound"]
