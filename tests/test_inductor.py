"""torch.compile's default backend, which rewrites written arguments as no other backend does."""

import pytest
import torch

import hans_npu

ops = torch.ops.hans


@pytest.mark.parametrize("with_status", [False, True])
def test_every_operator_with_a_status_compiles(with_status):
    x = torch.randn(64, 128, generator=torch.Generator().manual_seed(0)).bfloat16()
    weight, buffers, rows = hans_npu.compress(x), ops.encode(x), torch.tensor([3, 1])
    status = torch.zeros(1, dtype=torch.int32) if with_status else None

    def everything():
        return (
            ops.decode(*buffers, x.shape, x.dtype, status=status),
            ops.dense_decode(weight.payload, x.shape, x.dtype, status=status),
            ops.dense_gather(weight.payload, x.shape, x.dtype, rows, status=status),
            ops.repeat_interleave(x, 2, 0, status=status),
            ops.repeat_interleave(rows, rows, 0, 4, status=status),
            hans_npu.linear(x, weight, status=status),
        )

    compiled = torch.compile(everything, fullgraph=True)
    torch.testing.assert_close(compiled(), everything(), rtol=0, atol=0)


def test_a_meta_tensor_among_real_ones_is_refused():
    x = torch.ones(4, 4, dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="b must be on cpu like a, not on meta"):
        ops.matmul(x, x.to("meta"))
