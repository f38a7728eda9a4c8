import pytest
import torch

import hans_npu
from simulator.bench import start
from simulator.measured import MEASURED

QUICK = ("matmul 1536^3", "matmul 3072^3", "sort of 2304 x 1024 floats")


@pytest.mark.parametrize(
    "kernel",
    [kernel for kernel in MEASURED if kernel.name in QUICK or "quarters" in kernel.name],
    ids=lambda kernel: f"{kernel.soc} {kernel.name}",
)
def test_the_model_is_near_the_published_time(kernel):
    assert kernel.modelled() == pytest.approx(kernel.microseconds, rel=0.15)


def read_twice(soc, mebibytes, in_l2=False):
    matrix = torch.empty(mebibytes << 20, dtype=torch.uint8)
    with hans_npu.simulate(soc) as simulation:
        simulation.keep_in_l2(*[matrix] * in_l2)
        arguments = (mebibytes * 512, 1024, 64, 1024, 1, 2)
        buffers = [matrix, None, None]
        return start(simulation, "cores_measured_read", arguments, buffers, 32, timing_only=True)


@pytest.mark.parametrize(("soc", "passes"), [("Ascend910B1", 1), ("Ascend910B4", 2)])
def test_l2_holds_what_the_part_has_room_for(soc, passes):
    assert read_twice(soc, 128).memory_bytes == passes * 128 << 20


def test_an_input_may_start_in_l2():
    cold, warm = (read_twice("Ascend910B1", 32, in_l2) for in_l2 in (False, True))
    assert (cold.memory_bytes, warm.memory_bytes) == (32 << 20, 0)
    assert warm.seconds < 0.7 * cold.seconds
