"""Element-wise instructions, against NumPy and the values that the vendor's documentation pins."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch

from simulator.bench import assert_same, bits, code, random_values, run

ARITHMETIC = [np.int16, np.int32, np.float16, np.float32]
REAL = [np.float16, np.float32]
MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]
ROUNDED = MODES[1:6]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", ARITHMETIC)
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "maximum", "minimum"])
def test_binary_wraps_or_follows_ieee_and_leaves_the_tail(name, dtype):
    a, b, before = (random_values(dtype, 2048, seed) for seed in range(3))
    result = run(name, dtype, 1999, a=a, b=b, out=before)
    assert_same(result, getattr(np, name)(a, b)[:1999])
    assert result[1999:2048].tobytes() == before[1999:].tobytes()


def test_int32_products_are_those_in_canns_table_of_boundary_values():
    least, most = -(2**31), 2**31 - 1
    for x, y, product in [(least, least, 0), (least, most, least), (most, most, 1)]:
        a, b = np.array([x], np.int32), np.array([y], np.int32)
        assert run("multiply", np.int32, 1, a=a, b=b)[0] == product
        assert run("multiply_scalar", np.int32, 1, bits(y, np.int32), a=a)[0] == product


@pytest.mark.parametrize("dtype", ARITHMETIC)
@pytest.mark.parametrize("name", ["add", "multiply", "maximum", "minimum"])
def test_with_a_scalar(name, dtype):
    a = random_values(dtype, 300)
    result = run(f"{name}_scalar", dtype, 300, bits(-77, dtype), a=a)
    assert_same(result, getattr(np, name)(a, dtype(-77)))


@pytest.mark.parametrize("dtype", REAL)
def test_functions_of_reals(dtype):
    a, b = random_values(dtype, 500), random_values(dtype, 500, 1)
    assert_same(run("divide", dtype, 500, a=a, b=b), a / b)
    assert_same(run("absolute", dtype, 500, a=a), abs(a))
    assert_same(run("sqrt", dtype, 500, a=a), np.sqrt(a))
    assert_same(run("relu", dtype, 500, a=a), np.where(a <= 0, dtype(0), a))
    for name in ("exp", "log"):
        expected = getattr(np, name)(a.astype(np.float64)).astype(dtype)
        np.testing.assert_allclose(run(name, dtype, 500, a=a)[:500], expected, 2e-3, 1e-40)


def test_logic():
    a, b = random_values(np.uint16, 200), random_values(np.uint16, 200, 1)
    for name, expected in [("bitwise_and", a & b), ("bitwise_or", a | b), ("invert", ~a)]:
        assert_same(run(name, np.uint16, 200, a=a, b=b), expected)


@pytest.mark.parametrize(
    ("name", "dtype", "value", "shift", "rounds", "expected"),
    [
        ("shift_left", np.uint16, 0xAAAA, 1, False, 0x5554),
        ("shift_left", np.int16, 0xAAAA, 1, False, 0xD554),  # The sign bit stays.
        ("shift_left", np.int16, 0xAAAA, 3, False, 0xD550),
        ("shift_left", np.uint32, 0xFFFFFFFF, 32, False, 0),
        ("shift_right", np.uint16, 0xAAAA, 1, False, 0x5555),
        ("shift_right", np.int16, 0xAAAA, 1, False, 0xD555),
        ("shift_right", np.int16, 0xAAAA, 3, False, 0xF555),
        ("shift_right", np.int16, 17, 5, True, 1),
        ("shift_right", np.int16, 15, 5, True, 0),
        ("shift_right", np.int32, 0x80000000, 32, False, 0xFFFFFFFF),
    ],
)
def test_shifts(name, dtype, value, shift, rounds, expected):
    unsigned = f"u{np.dtype(dtype).itemsize}"
    result = run(name, dtype, 1, shift, rounds, a=np.array([value], unsigned), view=unsigned)
    assert result[0] == expected


@pytest.mark.parametrize("seed", range(12))
def test_masks_and_strides_follow_the_addressing_rule(seed):
    rng = np.random.default_rng(seed)
    dtype = (np.int16, np.int32)[seed % 2]
    per_block = 32 // np.dtype(dtype).itemsize
    mask = int.from_bytes(rng.bytes(per_block), "little") if seed > 3 else 2 ** (8 * per_block) - 1
    blocks = [int(rng.integers(low, 4)) for low in (1, 0, 0)]
    repeats = [8 * blocks[0], *rng.integers(0, 20, 2)]
    a, b, expected = (random_values(dtype, 256 * per_block, s) for s in range(3))
    result = run(
        "add_strided", dtype, mask, mask >> 64, 5, *blocks, *repeats, a=a, b=b, out=expected
    )
    lanes = np.array([lane for lane in range(8 * per_block) if mask >> lane & 1])
    for repeat in range(5):
        to, left, right = (
            (repeat * r + lanes // per_block * s) * per_block + lanes % per_block
            for s, r in zip(blocks, repeats, strict=True)
        )
        expected[to] = a[left] + b[right]
    assert_same(result, expected)


def test_repeats_may_accumulate_through_the_second_source():
    a = random_values(np.int32, 640)
    assert_same(run("accumulate", np.int32, 10, a=a), a.reshape(10, 64).sum(0, dtype=np.int32))


def test_a_masked_call_leaves_its_mask_and_a_counted_one_resets_it():
    ones = np.ones(128, np.int32)
    assert run("mask_left_behind", np.int32, False, a=ones).sum() == 10
    assert run("mask_left_behind", np.int32, True, a=ones).sum() == 128


def test_duplicate_under_a_bit_mask():
    result = run("duplicate", np.uint16, 7, 0b101, 1 << 63, 2, 1, 9)
    assert list(np.flatnonzero(result == 7)) == [0, 2, 127, 144, 146, 271]


@pytest.mark.parametrize("dtype", ARITHMETIC)
@pytest.mark.parametrize("count", [3, 50, 1000])
def test_index_vector(dtype, count):
    result = run("create_index", dtype, count, bits(-5, dtype))
    assert_same(result, np.append(np.arange(-5, count - 5), 0).astype(dtype))


def cast(to, source, mode, values):
    view = {"bfloat16": "u2", "int4": "u1"}.get(to, to)
    count = len(values) * (2 if source == "int4" else 1)
    return run("cast", to, code(source), MODES.index(mode), count, a=values, view=view)


def whole(value, mode):
    if mode == "ROUND":
        return int(math.copysign(math.floor(abs(value) + Fraction(1, 2)), value))
    if mode == "ODD":
        return int(math.copysign(math.floor(abs(value)) | (value.denominator > 1), value))
    return {"FLOOR": math.floor, "CEIL": math.ceil, "TRUNC": math.trunc}.get(mode, round)(value)


def samples(dtype):
    if np.issubdtype(dtype, np.integer):
        shifts = np.arange(400).astype(dtype) % (8 * np.dtype(dtype).itemsize)
        return random_values(dtype, 400) >> shifts
    special = [0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 127.5, -128.5, 65504, np.inf, -np.inf, np.nan]
    near = np.random.default_rng(0).normal(0, 100, 200)
    return np.concatenate([np.array([*special, *near], dtype), random_values(dtype, 200)])


@pytest.mark.parametrize(
    ("to", "source", "modes"),
    [
        *((to, "float16", ROUNDED) for to in ("int8", "uint8", "int16", "int32")),
        *((to, "float32", ROUNDED) for to in ("int16", "int32", "int64")),
        ("int16", "int32", ["NONE"]),
        ("int64", "int32", ["NONE"]),
        ("int32", "int64", ["NONE"]),
    ],
)
def test_casts_to_integers_round_and_saturate(to, source, modes):
    values, limits = samples(source), np.iinfo(to)
    for mode in modes:
        exact = [Fraction(0 if v != v else min(max(v, -1e30), 1e30)) for v in values.tolist()]
        expected = [min(max(whole(v, mode), limits.min), limits.max) for v in exact]
        assert_same(cast(to, source, mode, values), np.array(expected, to))


@pytest.mark.parametrize(
    ("to", "source", "modes"),
    [
        ("float16", "float32", MODES),
        ("float16", "int16", ROUNDED),
        ("float32", "int32", ROUNDED),
        ("float32", "int64", ROUNDED),
        *(("float16", source, ["NONE"]) for source in ("int8", "uint8")),
        *(("float32", source, ["NONE"]) for source in ("int16", "float16")),
    ],
)
def test_casts_to_reals_round_to_a_neighbour(to, source, modes):
    values, limits = samples(source), np.finfo(to)
    values = values[np.abs(values.astype(np.float64)) <= float(limits.max)]
    for mode in modes:
        expected = []
        for value in values.tolist():
            exponent = int(value).bit_length() if isinstance(value, int) else math.frexp(value)[1]
            unit = Fraction(2) ** (max(exponent - 1, limits.minexp) - limits.nmant)
            expected.append(math.copysign(whole(Fraction(value) / unit, mode) * unit, value))
        assert_same(cast(to, source, mode, values), np.array(expected, to))


def test_every_half_survives_float():
    for values in np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 2048):
        wide = cast("float32", "float16", "NONE", values)
        assert_same(wide, values.astype(np.float32))
        assert_same(cast("float16", "float32", "NONE", wide), values)


def test_bfloat16_casts():
    values = samples("float32")
    values = values[values == values]
    narrow = torch.from_numpy(values).bfloat16()
    words = narrow.view(torch.uint16).numpy()
    assert_same(cast("bfloat16", "float32", "RINT", values), words)
    assert_same(cast("bfloat16", "float32", "TRUNC", values), values.view("u2")[1::2])
    assert_same(cast("float32", "bfloat16", "NONE", words), narrow.float().numpy())


def test_float_rounds_to_a_whole_float_and_loses_the_sign_of_zero():
    result = cast("float32", "float32", "RINT", np.float32([-0.0, -0.25, 2.5, -3.5, 1e20]))
    assert_same(result, np.float32([0, 0, 2, -4, 1e20]))


def test_int4_packs_low_half_first():
    packed = cast("int4", "float16", "RINT", np.float16([1, -2, 100, -100]))[:2]
    assert list(packed) == [0xE1, 0x87]
    assert_same(cast("float16", "int4", "NONE", packed), np.float16([1, -2, 7, -8]))


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize(
    ("mode", "holds"),
    list(enumerate([np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal])),
)
def test_compare_packs_bits_and_no_comparison_with_nan_holds(dtype, mode, holds):
    limits = np.finfo(dtype)
    edges = [limits.min, limits.max, 0, -0.0, np.nan, np.inf, -np.inf, limits.smallest_subnormal]
    a, b = (np.tile(grid.ravel(), 4) for grid in np.meshgrid(*[np.array(edges, dtype)] * 2))
    expected = np.packbits(holds(a, b) & (a == a) & (b == b), bitorder="little")
    assert_same(
        run("compare", dtype, mode, 256, a=a, b=b, view="u1"), np.append(expected, np.uint8(0))
    )
    # The mask, of one lane, is ignored.
    result = run("compare_scalar", dtype, mode, a.nbytes // 256, bits(0, dtype), a=a, view="u1")
    assert_same(result, np.packbits(holds(a, 0) & (a == a), bitorder="little"))


@pytest.mark.parametrize("dtype", REAL)
def test_select_reuses_its_bits_in_mode_0_and_consumes_them_otherwise(dtype):
    a, other = np.arange(300).astype(dtype), np.full(300, -1, dtype)
    mask = random_values(np.uint8, 64)
    chosen = np.unpackbits(mask, bitorder="little")[:300]
    reused = np.resize(chosen[: 256 // a.itemsize], 300)
    assert_same(run("select", dtype, 0, 300, a=a, b=mask, out=other), np.where(reused, a, other))
    assert_same(run("select", dtype, 2, 300, a=a, b=mask, out=other), np.where(chosen, a, other))
    result = run("select_scalar", dtype, 300, bits(-1, dtype), a=a, b=mask)
    assert_same(result, np.where(chosen, a, other))


def test_vendor_profile_selects_through_the_mask_register():
    a, b = np.random.default_rng(0).normal(size=(2, 64)).astype(np.float32)
    assert_same(run("select_by_register", np.float32, a=a, b=b, profile="vendor"), np.minimum(a, b))


@pytest.mark.parametrize("dtype", REAL)
def test_reductions_lay_out_their_results(dtype):
    lanes = 256 // np.dtype(dtype).itemsize
    rows = np.random.default_rng(0).integers(-9, 9, (8, lanes)).astype(dtype)
    blocks, index = rows.reshape(64, -1), f"u{rows.itemsize}"
    assert_same(run("repeat_sum", dtype, lanes, 8, 1, 8, a=rows), rows.sum(1))
    assert_same(run("repeat_sum", dtype, 57, 8, 3, 8, a=rows)[::3], rows[:, :57].sum(1))
    assert_same(run("pair_sum", dtype, lanes, 8, 1, a=rows), rows.reshape(-1, 2).sum(1))
    assert_same(run("block_sum", dtype, lanes, 8, 1, a=rows), blocks.sum(1))
    for name in ("max", "min"):
        value, where = getattr(rows, name)(1), getattr(rows, f"arg{name}")(1)
        for order in (0, 1):
            result = run(f"repeat_{name}", dtype, lanes, 8, 1, order, a=rows)
            assert_same(result[order::2], value)
            assert_same(result.view(index)[1 - order :: 2], where.astype(index))
        assert_same(run(f"repeat_{name}", dtype, lanes, 8, 1, 2, a=rows), value)
        assert_same(
            run(f"repeat_{name}", dtype, lanes, 8, 1, 3, a=rows, view="u4"), where.astype("u4")
        )
        assert_same(run(f"block_{name}", dtype, lanes, 8, 1, a=rows), getattr(blocks, name)(1))


def test_a_masked_block_keeps_its_old_result():
    result = run("block_sum", np.float32, 12, 2, 2, a=np.ones(128, "f4"), out=np.full(32, -1, "f4"))
    assert_same(result, np.float32([8, 4, *[-1] * 14] * 2))


def test_sums_are_trees_of_pairs():
    # Adding from the left would stick at 2048, and adding exactly would give 2052.
    assert run("repeat_sum", np.float16, 4, 1, 1, 8, a=np.float16([2048, 1, 1, 1]))[0] == 2050


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0, [0, 64, 64, -1, 0, -1]), (-1, [64, 0, 0, 0, -1, -1]), (0x28, [2, 62, 58, 3, 0, 57])],
)
def test_scalar_bit_functions(value, expected):
    assert list(run("scalar_bits", np.int64, value)[:6]) == expected
