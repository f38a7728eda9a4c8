"""Every operator in plain NumPy: slow, obvious, and sharing no code with what it judges."""

from hans_npu.reference import delta as delta
from hans_npu.reference import dense as dense
from hans_npu.reference import dense_table as dense_table
from hans_npu.reference import flat as flat
from hans_npu.reference import grouped_linear as grouped_linear
from hans_npu.reference import hans as hans
from hans_npu.reference import matmul as matmul
from hans_npu.reference import repeat_interleave as repeat_interleave
from hans_npu.reference import sort as sort
