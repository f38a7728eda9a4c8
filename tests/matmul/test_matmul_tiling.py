import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hans_npu
from hans_npu import _core

KIB = 1024
SIZES = st.one_of(st.integers(1, 600), st.integers(1, 2**20))


def plan_for(m, n, k, *, kind="bfloat16", batch=1, transposes=(False, True), cores=24):
    chip = _core.Chip(2 * cores, cores, 0)
    kind = getattr(_core.MatmulType, kind)
    plan = _core.MatmulPlan(chip, kind, False, batch, m, n, k, *transposes, True, True)
    return plan, plan.launch(chip)


@settings(max_examples=300)
@given(
    shape=st.tuples(SIZES, SIZES, SIZES),
    kind=st.sampled_from(["float16", "int8"]),
    batch=st.integers(1, 50),
    transposes=st.tuples(st.booleans(), st.booleans()),
    cores=st.sampled_from([1, 20, 24]),
)
def test_tiles_cover_the_result_and_fit_the_chip(shape, kind, batch, transposes, cores):
    plan, launch = plan_for(*shape, kind=kind, batch=batch, transposes=transposes, cores=cores)
    (m, n), (rows, columns) = plan.tile, plan.grid
    element = 1 if kind == "int8" else 2
    assert m * rows >= shape[0] and n * columns >= shape[1]
    assert launch.blocks == min(cores, batch * rows * columns)
    assert 2 * (m + n) * plan.chunk_k * element <= 512 * KIB - 256
    assert max(2 * m, plan.l0b_slots * n) * plan.step_k * element <= 64 * KIB
    assert plan.accumulators * m * n * 4 <= 128 * KIB
    assert plan.chunk_k % plan.step_k == 0 and plan.step_k % 32 == 0 and plan.step_k < 4096


@settings(max_examples=100)
@given(shape=st.tuples(SIZES, SIZES, SIZES), transposes=st.tuples(st.booleans(), st.booleans()))
def test_tiles_fit_the_950(shape, transposes):
    chip, kind = _core.Chip.named("Ascend950PR"), _core.MatmulType.bfloat16
    plan = _core.MatmulPlan(chip, kind, False, 1, *shape, *transposes, True, True)
    m, n = plan.tile
    assert 2 * (m + n) * plan.chunk_k * 2 <= 512 * KIB
    assert plan.accumulators * m * n * 4 <= 256 * KIB


@pytest.mark.parametrize("cores", [20, 24])
@pytest.mark.parametrize("m", [1, 16, 256, 2048])
def test_a_linear_layer_keeps_the_cores_evenly_busy(cores, m):
    plan, launch = plan_for(m, 4096, 4096, cores=cores)
    tiles = plan.grid[0] * plan.grid[1]
    assert launch.blocks == cores
    assert tiles >= 0.95 * (tiles + -tiles % cores)


@pytest.mark.parametrize("shape", [(0, 1, 1), (1, 2**32, 1)])
def test_sizes_out_of_range_are_refused(shape):
    with pytest.raises(ValueError, match=f"M {shape[0]}, N {shape[1]} and K 1"):
        plan_for(*shape)


def test_chips_are_equal_if_every_figure_is():
    figures = [(40, 20, 1024), (8, 20, 1024), (40, 4, 1024), (40, 20, 512)]
    assert len({_core.Chip(*each) for each in 2 * figures}) == len(figures)
    assert _core.Chip(*figures[0]) != figures[0]


def test_a_product_is_planned_once_for_each_kind_of_chip(monkeypatch):
    planned, plan = [], _core.MatmulPlan
    monkeypatch.setattr(_core, "MatmulPlan", lambda *given: planned.append(given) or plan(*given))
    a, b = torch.ones(3, 37).half(), torch.ones(37, 11).half()
    for soc in 2 * ["Ascend910B1", "Ascend910B3"]:
        with hans_npu.simulate(soc=soc):  # Each has a Chip of its own, as each call on a card does.
            torch.ops.hans.matmul(a, b)
    assert [chip.cube_cores for chip, *_ in planned] == [24, 20]
