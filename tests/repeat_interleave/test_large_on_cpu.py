"""Outputs large enough for the CPU path to write whole lines past the caches."""

import pytest
import torch

import hans_npu  # noqa: F401

INPUT_BYTES = 5 << 20


@pytest.mark.parametrize(
    ("rows", "row_bytes", "counts"),
    [
        (1, 1, [3]),
        (1, 12, [5]),
        (1, 15, [9]),  # Fills whole lines only 64 batches at a time.
        (4, 4, [0, 11, 1, 4]),
        (1000, 2, [0, 7, 2, 3, 1]),  # Too large to be taken together, so they end inside a line.
        (1, 192, [3]),
        (5, 8192, [0, 9, 1, 0, 3]),
        (1, 200, [3]),
    ],
)
def test_it_equals_torch(cpu_path, rows, row_bytes, counts):
    shape = (INPUT_BYTES // rows // row_bytes, rows, row_bytes)
    x = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    repeats = torch.tensor(counts).repeat(rows // len(counts))
    expected = x.numpy().repeat(repeats.numpy(), 1)
    assert torch.ops.hans.repeat_interleave(x, repeats, 1).numpy().tobytes() == expected.tobytes()
