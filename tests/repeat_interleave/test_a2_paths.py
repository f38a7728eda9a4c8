"""The edges of the A2's ways to write rows that do not fill whole blocks."""

import pytest
import torch

import hans_npu

SPREADS, PACKS = "TransDataTo5HD", "repeat_wide_rows_packed"


def counts_up_to(peak, rows, dtype=torch.int64):
    counts = torch.randint(peak + 1, (rows,), generator=torch.Generator().manual_seed(rows))
    counts[-1] = peak
    return counts.to(dtype)


def cost_of(shape, repeats, cores):
    """Checks the kernel against torch."""
    x = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = x.repeat_interleave(repeats, 1)
    with hans_npu.simulate("Ascend910B1", cores) as simulation:
        out = torch.ops.hans.repeat_interleave(x, repeats, 1, expected.shape[1])
    assert torch.equal(out, expected)
    assert simulation.cost.warnings == []
    return simulation.cost


def names_in(cost):
    return {cost.name, *(line.instruction for line in cost.lines)}


def ways(shape, repeats, cores=2):
    """The names of the kernel and of its instructions."""
    return names_in(cost_of(shape, repeats, cores))


@pytest.mark.parametrize("row_bytes", [*range(1, 17), 31, 62, 108])
def test_every_narrow_width_is_spread(row_bytes):
    for count in (1, 3, 4):
        assert SPREADS in ways((1, 4500 + count, row_bytes), count)
    assert SPREADS in ways((1, 7500, row_bytes), counts_up_to(8, 7500))
    assert SPREADS in ways((2, 2100, row_bytes), counts_up_to(3, 2100, torch.int32))


@pytest.mark.parametrize("rows", [1, 2, 63, 64, 65, 1023, 1024, 1025, 4096, 4097])
@pytest.mark.parametrize("row_bytes", [1, 2])
def test_rows_that_end_around_a_strip_or_a_tile(rows, row_bytes):
    assert SPREADS in ways((1, rows, row_bytes), 4, cores=1)
    assert SPREADS in ways((1, 2048 + rows, row_bytes), counts_up_to(16, 2048 + rows), cores=1)


@pytest.mark.parametrize(("row_bytes", "most"), [(3, 341), (31, 33)])
def test_the_greatest_count_that_fits_a_slot(row_bytes, most):
    assert SPREADS in ways((1, 100, row_bytes), torch.full((100,), most), cores=1)
    assert SPREADS not in ways((1, 100, row_bytes), torch.full((100,), most + 1), cores=1)


@pytest.mark.parametrize(("row_bytes", "most"), [(1, 440), (3, 146), (16, 27), (124, 3)])
def test_one_count_is_spread_until_gathering_is_as_quick(row_bytes, most):
    shape = (1, 100_000 // (row_bytes * most), row_bytes)
    spread, gathered = (cost_of(shape, count, cores=1) for count in (most, most + 1))
    assert SPREADS in names_in(spread) - names_in(gathered)
    assert spread.cycles / most == pytest.approx(gathered.cycles / (most + 1), rel=0.5)


@pytest.mark.parametrize("row_bytes", [1, 2, 7])
def test_tiles_that_keep_less_than_a_block_or_nothing(row_bytes):
    counts = torch.zeros(13_000, dtype=torch.int64)
    counts[[1500, 2500, 2501, 4000, 9000]] = 1
    assert SPREADS in ways((2, 13_000, row_bytes), counts, cores=3)


@pytest.mark.parametrize("cores", [1, 40, 48])
def test_cores_share_slices_across_batches(cores):
    assert SPREADS in ways((7, 21_000, 3), counts_up_to(2, 21_000), cores)


@pytest.mark.parametrize("row", [0, 5000, 69_999])
@pytest.mark.parametrize("cores", [1, 5])
def test_one_great_count_anywhere_makes_every_core_gather(cores, row):
    counts = counts_up_to(1, 70_000)
    counts[row] = 2000
    assert SPREADS not in ways((1, 70_000, 2), counts, cores)


@pytest.mark.parametrize("row_bytes", [66, 130, 514, 1726])
@pytest.mark.parametrize("cores", [1, 40, 48])
def test_wide_rows_of_two_byte_lanes_are_packed(cores, row_bytes):
    rows = 150_000 // row_bytes
    assert PACKS in ways((1, rows, row_bytes), 3, cores)
    counts = counts_up_to(4, rows)
    counts[5] = 600
    assert PACKS in ways((2, rows, row_bytes), counts, cores)


def test_a_row_too_wide_to_pack():
    assert PACKS not in ways((1, 50, 1730), 3)
