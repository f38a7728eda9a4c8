import multiprocessing
import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import hans_npu
from hans_npu._runtime.backend import kernels_for
from mutation.check import PAIRING, ROOT, SURVIVED, mutate, unreached
from simulator.bench import KERNELS, region, run, start


def sum_over_cores(blocks=5, through_memory=False):
    buffers = [region() for _ in range(3)]
    with hans_npu.simulate() as simulation:
        cost = start(simulation, "cores_sum", [3, through_memory], buffers, blocks)
    return buffers[2].view(torch.int32)[:24:8].tolist(), cost.cycles


@pytest.mark.parametrize("through_memory", [False, True])
@pytest.mark.parametrize("blocks", [1, 2, 48])
def test_cores_meet(blocks, through_memory):
    first = blocks * (blocks + 1) // 2
    assert sum_over_cores(blocks, through_memory)[0] == [first, first * blocks, first * blocks**2]


@pytest.mark.parametrize("blocks", [1, 3, 100])
def test_queues_carry_a_stream(blocks):
    source = torch.arange(2**13, dtype=torch.int32)
    out = torch.zeros_like(source)
    with hans_npu.simulate() as simulation:
        start(simulation, "cores_stream", [2, 5, 2**13], [source, None, out], blocks)
    assert torch.equal(out, source + 5)


def test_threads_simulate_at_once_and_agree():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: sum_over_cores(), range(16)))
    assert results == [sum_over_cores()] * 16


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_simulate():
    expected = sum_over_cores()
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(sum_over_cores()), daemon=True)
    child.start()
    assert results.get(timeout=60) == expected
    child.join()


def test_subnormals_survive_a_host_that_flushes_them():
    tiny = np.int32([3])
    torch.set_flush_denormal(True)
    try:
        assert run("add", np.float32, 1, a=tiny, b=tiny, view="i4")[0] == 6
    finally:
        torch.set_flush_denormal(False)


def test_simulations_nest_and_end():
    tensor = torch.zeros(1)
    with hans_npu.simulate("Ascend910B4") as outer:
        with hans_npu.simulate(cores=1) as inner:
            assert kernels_for(tensor) is inner
        assert kernels_for(tensor) is outer
    assert kernels_for(tensor) is None
    assert (outer.chip.vector_cores, outer.chip.cube_cores) == (40, 20)
    assert (inner.chip.vector_cores, inner.chip.cube_cores) == (1, 1)


@pytest.mark.parametrize(
    "options",
    [{"soc": "H100"}, {"cores": 0}, {"cores": 49}, {"profile": "lax"}, {"traced_cores": -1}],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))), hans_npu.simulate(**options):
        pass


def test_bad_launches_are_refused():
    freed = region().clone()
    freed.untyped_storage().resize_(0)
    with hans_npu.simulate() as simulation:
        with pytest.raises(ValueError, match="no kernel is named"):
            simulation.run("missing", 1, b"")
        with pytest.raises(ValueError, match="takes 3 buffers"):
            simulation.run("test_case", 1, b"")
        with pytest.raises(ValueError, match="blocks"):
            start(simulation, "trap", blocks=0)
        with pytest.raises(ValueError, match="contiguous"):
            start(simulation, "trap", buffers=[region()[::2], None, None])
        with pytest.raises(ValueError, match="storage"):
            start(simulation, "trap", buffers=[freed, None, None])
    assert simulation.launches == []


def test_errors_cross_processes():
    assert pickle.loads(pickle.dumps(hans_npu.SimulationError("text", "flag"))).kind == "flag"


def test_mutation_tells_needed_waits_from_spare_ones():
    def workload():
        with hans_npu.simulate() as simulation:
            start(simulation, "cores_wait_more_than_needed")

    source = KERNELS / "instructions.cpp"
    outcomes = {"needed": "unordered", "spare": SURVIVED, "pairs": PAIRING}
    expected = {
        number: outcomes[mark]
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if (mark := line.partition("  // ")[2]) in outcomes
    }
    found = {site: result for site, result in mutate([workload]) if ROOT / site.file == source}
    assert {site.line: result for site, result in found.items()} == expected
    missed = {line for _, line in unreached(found, [source])}
    assert missed and not missed & expected.keys()


REFUSED = [
    "Add(L<uint32_t>(), L<uint32_t>(), L<uint32_t>(), 8)",
    "Add(L<bfloat16_t>(), L<bfloat16_t>(), L<bfloat16_t>(), 8)",
    "And(L<int32_t>(), L<int32_t>(), L<int32_t>(), 8)",
    "Div(L<int32_t>(), L<int32_t>(), L<int32_t>(), 8)",
    "Duplicate(L<uint8_t>(), uint8_t{0}, 32)",
    "ShiftLeft(L<uint32_t>(), L<uint32_t>(), L<uint32_t>(), 8)",
    "Compare(L<uint8_t>(), L<int16_t>(), L<int16_t>(), CMPMODE::EQ, 128)",
    "Select(L<int32_t>(), L<uint8_t>(), L<int32_t>(), L<int32_t>(), SELMODE{}, 8)",
    "Cast(L<int32_t>(), L<int16_t>(), RoundMode::CAST_NONE, 8)",
    "Cast(L<half>(), L<bfloat16_t>(), RoundMode::CAST_RINT, 8)",
    "Gather(L<uint8_t>(), L<uint8_t>(), L<uint32_t>(), 0, 8)",
    "Sort32(L<int32_t>(), L<int32_t>(), L<uint32_t>(), 1)",
    "WholeReduceSum(L<int32_t>(), L<int32_t>(), 64, 1, 1, 1, 8)",
    "Copy(L<float>(), L<float>(), 8)",
    "Scatter(L<float>(), L<float>(), L<uint32_t>(), 0, 8)",
    "PipeBarrier<PIPE_S>()",
]


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_what_the_chip_lacks_does_not_compile():
    calls = ["Add(L<float>(), L<float>(), L<float>(), 8)", *REFUSED]
    source = '#include "kernel_operator.h"\nusing namespace AscendC;\n'
    source += "template <typename T> using L = LocalTensor<T>;\n"
    source += "".join(f'#line 1 "case{i}"\nvoid f{i}() {{ {c}; }}\n' for i, c in enumerate(calls))
    includes = [f"-I{ROOT / folder}" for folder in (".", "include", "op_sim/include")]
    command = ["c++", "-std=c++17", "-fsyntax-only", "-w", *includes, "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert [call for i, call in enumerate(calls) if f"case{i}:1" in errors] == REFUSED
