"""Starts the cases in tests/simulator/kernels."""

import struct
from pathlib import Path

import numpy as np
import torch

import hans_npu

KERNELS = Path(__file__).parent / "kernels"
REGION_BYTES = 8192
ENTRIES = {
    "cores": "test_case_on_meeting_cores",
    "mixed": "test_case_on_groups",
    "cubes": "test_case_on_cube_cores",
}
# In the order of sim::Type.
TYPES = "int4 int8 uint8 int16 uint16 float16 bfloat16 int32 uint32 float32 int64".split()  # noqa: SIM905


def code(dtype):
    return TYPES.index(dtype if isinstance(dtype, str) else np.dtype(dtype).name)


def bits(value, dtype):
    return int.from_bytes(np.array(value, dtype).tobytes(), "little")


def region(values=b""):
    data = np.frombuffer(np.ascontiguousarray(values).tobytes() if len(values) else b"", np.uint8)
    return torch.from_numpy(np.pad(data, (0, max(REGION_BYTES - data.size, 0))))


def start(simulation, name, arguments=(), buffers=None, blocks=1, **options):
    """Cases with a prefix in ENTRIES get bare cores; the others get their regions copied."""
    words = [int(word) % 2**64 for word in arguments]
    plan = struct.pack("48s12Q", name.encode(), *words, *[0] * (12 - len(words)))
    kernel = ENTRIES.get(name.partition("_")[0], "test_case")
    buffers = buffers or [region() for _ in range(3)]
    return simulation.run(kernel, blocks, plan, *buffers, **options)


def run(name, dtype, *arguments, a=b"", b=b"", out=b"", result=2, view=None, profile="strict"):
    """Run a typed case on one core, and return one of its buffers."""
    buffers = [region(a), region(b), region(out)]
    with hans_npu.simulate(profile=profile) as simulation:
        start(simulation, name, (code(dtype), *arguments), buffers)
    return buffers[result].numpy().view(view or dtype)


def cost_of(name, *arguments, blocks=1, buffers=None):
    with hans_npu.simulate() as simulation:
        return start(simulation, name, arguments, buffers, blocks)


def random_values(dtype, count, seed=0):
    """Every bit pattern is as likely as any other, NaNs and subnormals included."""
    data = np.random.default_rng(seed).bytes(count * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype).copy()


def assert_same(actual, expected):
    """The first values of `actual` have the bits of `expected`, except that any NaN will do."""
    expected = np.ravel(expected)
    actual = actual[: expected.size]
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)
    numbers = expected == expected
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
