"""The 950's register calls and copies, against NumPy and the worked examples of CANN's manual."""

import numpy as np
import pytest
import torch

import hans_npu
from hans_npu._core import Chip
from mutation.check import mutate
from simulator.bench import code, random_values, region, start

SOC = "Ascend950PR"
MASK_BITS = np.random.default_rng(1).integers(2, size=256, dtype=np.uint8)


def run(name, dtype, *arguments, x, y=(), mask=MASK_BITS, result=2):
    b = np.zeros(544, np.uint8)
    b[: np.asarray(y, dtype).nbytes] = np.asarray(y, dtype).view(np.uint8)
    b[512:] = np.packbits(mask, bitorder="little")
    buffers = [region(x), region(b), region()]
    with hans_npu.simulate(SOC) as simulation:
        assert start(simulation, name, (code(dtype), *arguments), buffers).warnings == []
    return buffers[result].numpy().view(dtype)


def operands(dtype):
    """Two registers, and the lanes that the mask selects."""
    size = np.dtype(dtype).itemsize
    x, y = (random_values(dtype, 256 // size, seed) for seed in (2, 3))
    if np.issubdtype(dtype, np.floating):
        x, y = np.random.default_rng(4).normal(0, 9, (2, 256 // size)).astype(dtype)
    return x, y, MASK_BITS[::size].astype(bool)


def assert_registers(actual, expected):
    for index, wanted in enumerate(expected):
        lanes = 256 // wanted.itemsize
        got = actual.view(wanted.dtype)[index * lanes :][:lanes]
        np.testing.assert_array_equal(got, np.pad(wanted, (0, lanes - wanted.size)), f"{index}")


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float16, np.float32])
def test_arithmetic_zeroes_or_keeps_what_the_mask_leaves_out(dtype):
    x, y, on = operands(dtype)
    zero = dtype(0)
    expected = [np.where(on, z, zero) for z in (x + y, x - y, np.maximum(x, y), np.minimum(x, 3))]
    expected += [np.where(on, x, y), np.where(on & (x < y), x, y)]
    expected += [np.where(on, np.maximum(x, y), y)]
    expected += [np.where(on, x * y, zero)] * (x.itemsize > 1)
    assert_registers(run("reg_arithmetic", dtype, x=x, y=y), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.uint32])
def test_logic_and_shifts_by_lane(dtype):
    x, _, on = operands(dtype)
    y = (np.arange(x.size) % (8 * x.itemsize + 3)).astype(dtype)
    results = [x & y, x | y, x ^ y, ~x, x >> 1, x >> y] + [x << y] * (dtype != np.int16)
    assert_registers(run("reg_bits", dtype, x=x, y=y), [z * on for z in results])


@pytest.mark.parametrize(("dtype", "shifted"), [(np.uint16, 0x5555), (np.int16, 0xD555)])
def test_the_manuals_right_shift(dtype, shifted):
    out = run("reg_bits", dtype, x=np.uint16([0xAAAA]), mask=np.ones(256, np.uint8))
    assert out.view(np.uint16)[4 * 128] == shifted


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
def test_moving_values_between_lanes(dtype):
    x, y, on = operands(dtype)
    counts = (np.cumsum(on) - on).astype(dtype)
    expected = [x[on], counts, x[y.astype(int) % x.size], x[0] * on]
    expected += [(np.arange(x.size) + 5).astype(dtype)]
    expected += [*np.stack([x, y], 1).reshape(2, -1), x, y]
    assert_registers(run("reg_across_lanes", dtype, x=x, y=y), expected)


def test_the_manuals_index_168_reads_lane_40():
    out = run("reg_across_lanes", np.uint16, x=np.arange(128, dtype=np.uint16), y=[168])
    assert out[2 * 128] == 40


def test_changing_width_and_reducing():
    x, y, on = operands(np.int16)
    chosen = np.where(on, x, np.int16(-(2**15)))
    expected = [
        x[64:].astype(np.int32),
        np.concatenate([x, y]).astype(np.uint8),
        np.where(on, x, 0)[1::2].astype(np.float32),
        np.int32([x[on].sum()]),
        (x * on).reshape(8, 16).sum(1).astype(np.int32),
        np.int16([chosen.max(), chosen.argmax()]),
        (x.view(np.int32).astype(np.int64) * y.view(np.int32) >> 32).astype(np.int32),
    ]
    assert_registers(run("reg_widths", np.int16, x=x, y=y), expected)


def test_histograms_add_to_their_half_of_the_bins():
    x, _, on = operands(np.uint8)
    counts = np.bincount(x[on], minlength=256)
    expected = [np.uint16(counts[:128] + 1), np.uint16(counts.cumsum()[128:])]
    assert_registers(run("reg_histograms", np.uint8, x=x), expected)


def test_load_modes():
    x, on = random_values(np.uint16, 4096), MASK_BITS[::2].astype(bool)
    y = random_values(np.uint16, 128, 1) % 4096
    expected = [x[64:192], x[3].repeat(128), x[:64].repeat(2), x[:256:2]]
    expected += [np.uint16(x.view(np.uint8)[:128]), np.tile(x[:16], 8), x[8:16].repeat(16)]
    expected += [x.reshape(-1, 16)[:24:3].ravel(), x[y] * on, np.uint16(x.view(np.uint8)[y] * on)]
    assert_registers(run("reg_load_modes", np.uint16, x=x, y=y), [*expected, x[:256:2], x[1:256:2]])


def test_store_modes():
    x, _, on = operands(np.uint16)
    x[:2] = 0x3210, 0x7654
    y = np.arange(128, dtype=np.uint16)[::-1].copy()
    expected = np.zeros((8, 512), np.uint16)
    expected[0, :128] = x * on
    expected[1, :64] = x.astype(np.uint8).view(np.uint16)
    expected[2, :256] = np.stack([x, y], 1).ravel()
    expected[3, 1] = x[0]
    expected[4].reshape(-1, 16)[:24:3] = x.reshape(8, 16)
    expected[5, :128] = x[::-1]
    expected[6, :8] = np.packbits(on, bitorder="little").view(np.uint16)
    out = run("reg_store_modes", np.uint16, x=x, y=y)
    np.testing.assert_array_equal(out, expected.ravel())
    assert out[512] == 0x5410


def test_the_manuals_mask_selects_lanes_0_and_248():
    mask = np.unpackbits(np.uint8([1, *[0] * 30, 1]), bitorder="little")
    out = run("reg_masked_bytes", np.uint8, x=np.ones(256, np.uint8), mask=mask)
    assert out.nonzero()[0].tolist() == [0, 248]


@pytest.mark.parametrize("first", [12, 1, 0])
def test_an_unaligned_copy_spares_its_neighbours(first):
    x = np.arange(1, 257, dtype=np.uint32)
    out = run("reg_copy_unaligned", np.uint32, first, 128, x=x)
    np.testing.assert_array_equal(out[:256], x * ((x > first) & (x <= first + 128)))


def test_a_mask_counts_down_to_a_tail():
    x = np.arange(1, 1025, dtype=np.float32)
    out = run("reg_copy_with_a_tail", np.float32, 1021, x=x)
    np.testing.assert_array_equal(out[:1024], x * (x <= 1021))


def test_squeezed_values_are_appended():
    x = np.arange(256, dtype=np.float32)
    assert run("reg_every_fourth", np.float32, x=x)[:66].tolist() == [*x[::4], 256, 0]


def test_copies_in_loop_mode():
    x = random_values(np.uint8, 256)
    rows = [np.concatenate([x[at + 7 * burst :][:5] for burst in range(3)]) for at in (0, 100)]
    out = run("copy_in_loops", np.uint8, x=x, result=1)
    np.testing.assert_array_equal(out[:121], [*np.tile(rows, 4).ravel(), 0])


def multiply_through_l1(dtype):
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-4, 5, (rows, 64)).astype(dtype) for rows in (32, 64))
    as_nz = [x.reshape(len(x), -1, 32 // x.itemsize).swapaxes(0, 1) for x in (a, b)]
    buffers = [*map(region, as_nz), region()]
    with hans_npu.simulate(SOC) as simulation:
        cost = start(simulation, "mixed_multiply_through_l1", [a.itemsize], buffers)
    assert cost.bytes_written == 32 * 64 * 4
    product = buffers[2].view(torch.int32 if dtype == np.int8 else torch.float32)
    np.testing.assert_array_equal(product.view(32, 64), a.astype(int) @ b.astype(int))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_vector_cores_feed_the_cube_through_l1(dtype):
    multiply_through_l1(dtype)


def test_the_mutation_check_deletes_the_950s_barriers_and_waits():
    def stored_then_loaded():
        with hans_npu.simulate(SOC) as simulation:
            start(simulation, "load_after_store", [False])

    outcomes = mutate([stored_then_loaded, lambda: multiply_through_l1(np.int8)])
    caught = [(site.instruction, kind) for site, kind in outcomes if "/a950/" in site.file]
    assert caught.count(("CrossCoreWaitFlag", "core-race")) == 2
    assert ("LocalMemBar", "unordered") in caught


@pytest.mark.parametrize("name", ["reg_every_fourth", "copy_in_loops", "mixed_multiply_through_l1"])
def test_an_a2_has_none_of_this(name):
    with hans_npu.simulate() as simulation, pytest.raises(hans_npu.SimulationError) as caught:
        start(simulation, name, [1])
    assert "only the 950" in str(caught.value)


@pytest.mark.parametrize(
    ("soc", "cube_cores", "arch", "hertz"),
    [
        ("Ascend910B4-1", 20, 2201, 1.5e9),
        ("Ascend910_9391", 24, 2201, 1.85e9),
        ("Ascend950PR_9599", 36, 3510, 1.8e9),
        ("Ascend950DT_9574", 28, 3510, 1.65e9),
    ],
)
def test_a_part_brings_its_cores_and_its_clock(soc, cube_cores, arch, hertz):
    assert (Chip.named(soc).cube_cores, Chip.named(soc).arch) == (cube_cores, arch)
    with hans_npu.simulate(soc, cores=4) as simulation:
        cost = start(simulation, "cores_read", [0, True])
    assert simulation.chip.arch == arch
    assert cost.seconds == pytest.approx(cost.cycles / hertz)


def test_a_kernel_that_the_architecture_lacks_is_named():
    with (
        hans_npu.simulate(SOC) as simulation,
        pytest.raises(ValueError, match="named absent in this build for the Ascend 950"),
    ):
        simulation.run("absent", 1, b"")
