"""Products that turn every ring of the matmul kernel several times."""

import torch

import hans_npu


def _multiply(dtype, batch, m, n, k, transposed):
    a = torch.ones((batch, k, m) if transposed else (batch, m, k), dtype=dtype)
    b = torch.ones((batch, n, k) if transposed else (batch, k, n), dtype=dtype)
    with hans_npu.simulate(cores=2):
        assert (torch.ops.hans.matmul(a, b, transposed, transposed) == k).all()


def run_tiles_that_fill_l0c():
    _multiply(torch.bfloat16, 3, 128, 240, 768, transposed=True)


def run_tiles_that_leave_l0b_a_spare_slot():
    _multiply(torch.float16, 3, 240, 32, 768, transposed=False)


def run_tiles_too_small_to_order_themselves():
    _multiply(torch.int8, 4, 20, 20, 2100, transposed=False)


def run_single_rows():
    _multiply(torch.float16, 4, 1, 16, 1500, transposed=True)
