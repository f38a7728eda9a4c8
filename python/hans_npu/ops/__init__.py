"""Importing this package registers `torch.ops.hans.*`."""

from hans_npu.ops import delta as delta
from hans_npu.ops import dense as dense
from hans_npu.ops import dense_linear as dense_linear
from hans_npu.ops import flat as flat
from hans_npu.ops import flat_linear as flat_linear
from hans_npu.ops import hans as hans
from hans_npu.ops import matmul as matmul
from hans_npu.ops import repeat_interleave as repeat_interleave
from hans_npu.ops import sort as sort
