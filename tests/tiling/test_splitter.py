import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hans_npu._core import Chip, Split

UB = Chip.named("Ascend910B1").ub_bytes


def split(total, cores, grain=1, item_bytes=0, fixed_bytes=0, least_share=0):
    return Split(Chip(cores, 0, UB), total, grain, item_bytes, fixed_bytes, least_share)


def sizes(plan):
    return [end - begin for begin, end in map(plan.share, range(plan.cores))]


@settings(max_examples=400)
@given(
    total=st.integers(0, 5000) | st.integers(2**32 - 99, 2**32 + 99) | st.integers(0, 2**64 - 1),
    cores=st.sampled_from([1, 2, 7, 40, 48, 64]),
    grain=st.sampled_from([1, 3, 16, 32, 512]),
    item_bytes=st.integers(1, 100),
    fixed_bytes=st.integers(0, UB // 2),
    least_share=st.sampled_from([0, 1, 100, 4096]),
)
def test_cover_alignment_balance_and_fit(total, cores, grain, item_bytes, fixed_bytes, least_share):
    plan = split(total, cores, grain, item_bytes, fixed_bytes, least_share)
    shares = [plan.share(core) for core in range(plan.cores)]

    assert (shares[0][0], shares[-1][1]) == (0, total)
    assert all(left[1] == right[0] for left, right in itertools.pairwise(shares))
    assert plan.share(plan.cores) == (total, total)

    assert all(begin % grain == 0 for begin, _ in shares)
    assert plan.tile > 0 and plan.tile % grain == 0

    grains = [-(-size // grain) for size in sizes(plan)]
    least_grains = max(1, -(-least_share // grain))
    assert max(grains) - min(grains) <= 1
    assert plan.cores == 1 or min(grains) >= least_grains
    assert plan.cores == cores or sum(grains) < (plan.cores + 1) * least_grains
    assert plan.cores <= cores

    assert plan.tile * item_bytes + fixed_bytes <= UB
    largest_tile = (UB - fixed_bytes) // item_bytes // grain * grain
    assert -(-max(sizes(plan)) // plan.tile) == -(-max(sizes(plan)) // largest_tile)


@pytest.mark.parametrize(
    ("total", "cores", "expected"),
    [(1536, 48, [32] * 48), (65, 2, [64, 1]), (5, 48, [5]), (0, 48, [0])],
)
def test_small_totals(total, cores, expected):
    assert sizes(split(total, cores, grain=32)) == expected


def test_the_last_turn_is_not_a_sliver():
    assert split(UB + 2, 1, item_bytes=1).tile == UB // 2 + 1


@pytest.mark.parametrize("too_much", [{"item_bytes": UB // 32 + 1}, {"fixed_bytes": UB + 1}])
def test_a_grain_that_does_not_fit_is_refused(too_much):
    with pytest.raises(ValueError, match="do not fit"):
        split(100, 4, grain=32, **too_much)


@pytest.mark.parametrize(("cores", "grain"), [(0, 1), (1, 0)])
def test_no_cores_or_no_grain_is_refused(cores, grain):
    with pytest.raises(ValueError, match="positive grain and at least one vector core"):
        split(100, cores, grain)
