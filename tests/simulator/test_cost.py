import json

import numpy as np
import pytest
import torch

import hans_npu
from simulator.bench import code, cost_of, region, start

FULL = 2**64 - 1


def line_of(cost, instruction):
    (line,) = (line for line in cost.lines if line.instruction == instruction)
    return line


@pytest.mark.parametrize(
    ("name", "instruction", "dtype", "arguments", "per_cycle"),
    [
        ("add", "Add", np.float16, lambda n: [n], 128),
        ("add", "Add", np.int32, lambda n: [n], 64),
        ("divide", "Div", np.float16, lambda n: [n], 32),
        ("cast", "Cast", np.float32, lambda n: [code(np.float16), 0, n], 64),
        ("gather", "Gather", np.uint16, lambda n: [0, n], 5),
        ("gather_blocks", "Gatherb", np.uint32, lambda n: [n // 64], 64 / 3),
        ("gather_mask", "GatherMask", np.uint16, lambda n: [0, True, n, 1, 1, 8, 0], 64),
        ("repeat_sum", "WholeReduceSum", np.float32, lambda n: [64, n // 64, 1, 8], 64 / 7),
        ("block_sum", "BlockReduceSum", np.float32, lambda n: [64, n // 64, 1], 64),
    ],
)
def test_rates_are_the_documented_ones(name, instruction, dtype, arguments, per_cycle):
    few, many = (
        line_of(cost_of(name, code(dtype), *arguments(n)), instruction) for n in (512, 1024)
    )
    extra = (many.cycles - many.conflict_cycles) - (few.cycles - few.conflict_cycles)
    assert extra == pytest.approx(512 / per_cycle)


@pytest.mark.parametrize(("stride", "cycles"), [(1, 1), (8, 4), (16, 8), (17, 1)])
def test_block_strides_conflict_as_documented(stride, cycles):
    line = line_of(cost_of("duplicate", code(np.uint32), 0, FULL, 0, 4, stride, 8), "Duplicate")
    assert line.conflict_cycles == 4 * (cycles - 1)


@pytest.mark.parametrize(("pitch", "cycles"), [(1, 2), (4, 4), (0, 16)])
def test_listed_blocks_conflict_even_with_themselves(pitch, cycles):
    cost = cost_of("transpose_blocks", code(np.uint16), 1, pitch, 3, 16, 1)
    assert line_of(cost, "TransDataTo5HD").conflict_cycles == 3 * (cycles - 2)


def test_operands_in_the_same_banks_conflict():
    assert line_of(cost_of("add", code(np.int32), 640), "Add").conflict_cycles == 20


def stream(buffers_per_queue, blocks=1):
    buffers = [torch.zeros(2**16, dtype=torch.int32) for _ in range(3)]
    return cost_of("cores_stream", buffers_per_queue, 1, 2**16, blocks=blocks, buffers=buffers)


def test_double_buffering_overlaps_the_pipes():
    single, double = stream(1), stream(2)
    assert single.pipe_cycles["MTE2"] == pytest.approx(double.pipe_cycles["MTE2"])
    assert single.core_cycles / double.core_cycles == pytest.approx(2, rel=0.05)
    assert double.overlap / single.overlap == pytest.approx(2, rel=0.05)
    assert (double.bytes_read, double.bytes_written) == (2**18, 2**18)
    assert double.gb_per_s(2**18) == pytest.approx(double.gb_per_s() / 2)


def test_blocks_beyond_the_cores_wait_their_turn():
    assert stream(2, blocks=128).core_cycles < stream(2, blocks=32).core_cycles
    full, over = (cost_of("cores_read", 0, True, blocks=blocks) for blocks in (48, 49))
    assert over.cycles - full.cycles == pytest.approx(full.core_cycles)


def test_cores_share_the_bandwidth_of_memory_and_l2_serves_repeats():
    buffers = [torch.zeros(48 * 16 * 8192 + 32, dtype=torch.uint8), region(), region()]

    def rate(*arguments):
        few, many = (
            cost_of("cores_read", n, *arguments, blocks=48, buffers=buffers) for n in (12, 16)
        )
        return (many.bytes_read - few.bytes_read) / (many.seconds - few.seconds) / 1e12

    assert rate(False, 0) == pytest.approx(1.49, rel=0.02)
    assert rate(False, 32) == pytest.approx(1.17, rel=0.02)
    assert rate(True, 0) > 4


def test_report_and_profile_name_the_work():
    with hans_npu.simulate() as simulation:
        assert str(simulation.cost) == "no kernel has run"
        for _ in range(2):
            start(simulation, "gather", [code(np.uint32), 0, 2048])
    total, once = simulation.cost, simulation.launches[0]
    assert total.cycles == 2 * once.cycles
    assert line_of(total, "Gather").calls == 2
    assert str(total).startswith("2 x test_case: ")
    assert "Gather at tests/simulator/kernels/instructions.cpp:" in total.profile()


def test_trace_has_a_track_for_each_pipe(tmp_path):
    with hans_npu.simulate(traced_cores=2) as simulation:
        for _ in range(2):
            start(simulation, "cores_stream", [2, 1, 2048], blocks=4)
    simulation.write_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {event["args"]["name"] for event in events if event["ph"] == "M"}
    assert names == {"launches (modelled)", "core 0", "core 1", "MTE2", "V", "MTE3"}
    tracks = {}
    for event in (event for event in events if event["ph"] == "X"):
        assert event["ts"] >= tracks.get(event["tid"], 0) - 1e-9
        tracks[event["tid"]] = event["ts"] + event["dur"]
    assert max(tracks.values()) == pytest.approx(simulation.cost.seconds * 1e6)


def test_trace_must_be_asked_for(tmp_path):
    with hans_npu.simulate() as simulation, pytest.raises(ValueError, match="traced_cores"):
        simulation.write_trace(tmp_path / "trace.json")
