import pytest
import torch

import hans_npu
from mutation.check import mutate
from simulator.bench import cost_of, region, start

SLOT_BYTES = 16384


def ring(slots, tiles=40, groups=2, cores=None):
    buffers = [region(), torch.zeros(groups * slots * SLOT_BYTES, dtype=torch.uint8), region()]
    with hans_npu.simulate(cores=cores) as simulation:
        return start(simulation, "mixed_ring", [slots, tiles], buffers, groups, workspace=1)


def test_each_core_of_a_group_knows_its_place():
    buffers = [region() for _ in range(3)]
    cost_of("mixed_indices", blocks=2, buffers=buffers)
    assert buffers[2].view(torch.int64).view(-1, 8)[:6, :4].tolist() == [
        [0, 2, 0, 1],
        [0, 2, 0, 2],
        [1, 2, 1, 2],
        [1, 2, 0, 1],
        [2, 2, 0, 2],
        [3, 2, 1, 2],
    ]


def test_a_deeper_ring_hides_the_latency_of_its_flags():
    one, four = (ring(slots) for slots in (1, 4))
    assert one.core_cycles / four.core_cycles == pytest.approx(4, rel=0.1)
    assert one.cube_cycles["MTE2"] > 0 < one.vector_cycles["MTE3"]
    assert "busiest cube core: " in str(one)


def test_a_ring_stays_in_l2():
    cost = ring(2)
    assert cost.bytes_read == cost.bytes_written == 2 * 40 * SLOT_BYTES
    assert cost.memory_bytes == 2 * 2 * SLOT_BYTES


def test_groups_beyond_the_chip_wait_their_turn_and_cannot_meet():
    assert ring(2, cores=2).cycles / ring(2, cores=4).cycles == pytest.approx(2, rel=0.05)
    with (
        hans_npu.simulate(cores=2) as simulation,
        pytest.raises(hans_npu.SimulationError, match="2 blocks on a chip that runs 1"),
    ):
        start(simulation, "mixed_meeting", blocks=2)


def test_the_mutation_check_deletes_cross_core_waits():
    outcomes = mutate([lambda: ring(2, tiles=4)])
    caught = [kind for site, kind in outcomes if site.instruction == "CrossCoreWaitFlag"]
    assert len(caught) == 2
    assert set(caught) <= {"core-race", "unordered"}
