"""Importing this package registers `torch.ops.hans.*`."""

from hans_npu.ops import hans as hans
from hans_npu.ops import matmul as matmul
