"""The simulated cube. Shapes and parameters come from the worked examples in CANN's manual."""

import numpy as np
import pytest
import torch

from hans_npu import SimulationError
from matmul.cube_script import GM, L0A, L0B, L0C, L1, Script, bits, nz, sums_nz, zn, zz

NO_QUANT, TO_HALF, TO_BFLOAT = range(3)


def numbers(element, *shape, seed=0):
    """Small integers, whose products sum exactly in any order."""
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(element)


def sum_type(element):
    return np.int32 if element == "int8" else np.float32


@pytest.mark.parametrize(
    ("matrices", "rows", "source_stride", "column_stride", "row_stride", "matrix_stride"),
    [(1, 16, 0, 16, 1, 0), (2, 8, 384, 37, 2, 320)],
)
def test_nd2nz_fills_23_columns_with_zeros_and_keeps_its_strides(
    matrices, rows, source_stride, column_stride, row_stride, matrix_stride
):
    source, expected = bits("float16", 24, 32), bits("float16", 80, 16, seed=1)
    script = Script("float16")
    script.poke(L1, expected)
    fields = matrices, rows, 23, source_stride, 32, column_stride, row_stride, matrix_stride
    script.add("nd2nz", L1, script.in_global(source), *fields)

    for matrix, row in np.ndindex(matrices, rows):
        values = source[matrix * 12 + row]
        block = matrix * 20 + row * row_stride
        expected[block] = values[:16]
        expected[block + column_stride] = np.pad(values[16:23], (0, 9))
    np.testing.assert_array_equal(script.peek(L1, expected), expected)


@pytest.mark.parametrize("verb", ["load_data", "load_data_from_global"])
def test_load_data_takes_a_stride_and_leaves_a_gap(verb):
    source, expected = bits("int8", 12, 512), bits("int8", 8, 512, seed=1)
    script = Script("int8")
    script.poke(L1, source)
    script.poke(L0B, expected)
    script.add(verb, L0B, L1 if verb == "load_data" else script.in_global(source), 2, 3, 4, 0, 2)
    expected[[0, 3, 6]] = source[[2, 6, 10]]
    np.testing.assert_array_equal(script.peek(L0B, expected), expected)


@pytest.mark.parametrize(
    ("element", "edge", "gap", "fractal_gap", "places"),
    [
        ("int8", 32, 1, 0, [0, 1, 2, 3, 4, 5]),
        ("int8", 32, 0, 2, [0, 3, 1, 4, 2, 5]),
        ("float16", 16, 0, 7, [0, 1, 2]),
        ("float32", 16, 1, 0, [0, 1, 2, 3, 4, 5]),
        ("float32", 16, 0, 2, [0, 3, 1, 4, 2, 5]),
    ],
)
def test_load_data_with_transpose_turns_three_squares(element, edge, gap, fractal_gap, places):
    squares = bits(element, 6, edge, edge)
    script = Script(element)
    script.poke(L1, np.stack([zz(square) for square in squares]))
    script.add("load_data_with_transpose", L0A, L1, 1, 3, 2, gap, fractal_gap)
    expected = np.stack([zz(square.T) for square in squares[1::2]]).reshape(len(places), -1)
    np.testing.assert_array_equal(script.peek(L0A, expected)[places], expected)


def stored_sums(script, m, n):
    script.element = "int8" if script.element == "int8" else "float32"
    script.add("fixpipe", GM, L0C, n, m, m + -m % 16, n, False, NO_QUANT, 1)
    return script.run(np.zeros((m, n), sum_type(script.element)))


def test_a_40_by_70_by_50_product_from_global_memory():
    a, b = numbers("float16", 40, 70), numbers("float16", 70, 50, seed=1)
    script = Script("float16")
    b_in_l1 = 48 * 80 * 2
    script.add("nd2nz", L1, script.in_global(a), 1, 40, 70, 0, 70, 48, 1)
    script.add("nd2nz", (L1, b_in_l1), script.in_global(b), 1, 70, 50, 0, 50, 80, 1)
    for i in range(3):
        script.add("load_data", (L0A, i * 5 * 512), (L1, i * 512), 0, 5, 3)
    for i in range(5):
        script.add("load_data", (L0B, i * 4 * 512), (L1, b_in_l1 + i * 512), 0, 4, 5, 0, 0, True)
    script.add("mmad", L0C, L0A, 40, 50, 70, 0, True)
    np.testing.assert_array_equal(stored_sums(script, 40, 50), a.astype(float) @ b)


@pytest.mark.parametrize(
    ("element", "align_k"), [("int8", 0), ("float16", 0), ("float32", 0), ("float32", 1)]
)
def test_a_30_by_70_by_40_mmad_accumulates_and_ignores_padding(element, align_k):
    a, b = numbers(element, 32, 96), numbers(element, 96, 48, seed=1)
    padded_k = {"int8": 96, "float16": 80, "float32": 80 if align_k else 72}[element]
    script = Script(element)
    script.poke(L0A, zz(a[:, :padded_k]))
    script.poke(L0B, zn(b))
    script.add("mmad", L0C, L0A, 30, 40, 70, 0, True, align_k)
    script.add("mmad", L0C, L0A, 30, 40, 70, 0, False, align_k)
    expected = 2 * a[:30, :70].astype(float) @ b[:70, :40]
    np.testing.assert_array_equal(stored_sums(script, 30, 40), expected)


def test_mmad_reads_a_single_row_as_a_vector():
    a, b = numbers("float16", 1, 256), numbers("float16", 256, 50, seed=1)
    script = Script("float16")
    script.poke(L0A, a)
    script.poke(L0B, zn(b))
    script.add("mmad", L0C, L0A, 1, 50, 256, 0, True)
    np.testing.assert_array_equal(stored_sums(script, 1, 50), a.astype(float) @ b)


def test_integer_sums_saturate():
    script = Script("int8")
    script.poke(L0A, np.ones((16, 32), np.int8))
    script.poke(L0B, np.ones((16, 32), np.int8))
    script.poke(L0C, np.full((16, 16), 2**31 - 5, np.int32))
    script.add("mmad", L0C, L0A, 16, 16, 32, 0, False)
    assert (stored_sums(script, 16, 16) == 2**31 - 1).all()


@pytest.mark.parametrize(("element", "mode"), [("float16", TO_HALF), ("bfloat16", TO_BFLOAT)])
@pytest.mark.parametrize("relu", [False, True])
def test_fixpipe_rounds_to_nearest_even_and_keeps_its_pitch(element, mode, relu):
    sums = np.random.default_rng(0).normal(size=(2, 30, 40)).astype(np.float32)
    sums[0, 0, :7] = 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 1e-7, 1e5, -np.inf
    script = Script(element)
    script.poke(L0C, np.stack([sums_nz(matrix) for matrix in sums]))
    script.add("fixpipe", GM, L0C, 40, 30, 32, 45, relu, mode, 2, 6, 31 * 45)

    expected = np.ones((2, 31, 45), np.int16)
    stored = script.run(expected)
    rounded = torch.tensor(np.maximum(sums, 0) if relu else sums).to(getattr(torch, element))
    expected[:, :30, :40] = rounded.view(torch.int16).numpy()
    np.testing.assert_array_equal(stored, expected)


def test_fixpipe_counts_the_stride_of_nz_output_in_blocks():
    sums = numbers("float32", 20, 48)
    script = Script("float16")
    script.poke(L0C, sums_nz(sums))
    script.add("fixpipe_nz", GM, L0C, 48, 20, 32, 32, False, TO_HALF, 1)
    expected = nz(sums.astype(np.float16))
    np.testing.assert_array_equal(script.run(np.zeros_like(expected)), expected)


def loaded_script(element="float16"):
    script = Script(element)
    for memory in (L1, L0A, L0B, L0C):
        script.poke(memory, np.zeros(64 * 1024, np.uint8))
    return script


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (("nd2nz", L1, GM, 1, 2, 16, 0, 65536, 16, 1), "srcDValue"),
        (("nd2nz", L1, GM, 1, 16, 64, 0, 64, 8, 1), "twice"),
        (("nd2nz", (L1, 16), GM, 1, 1, 16, 0, 16, 1, 1), "alignment"),
        (("nd2nz", L0A, GM, 1, 1, 16, 0, 16, 1, 1), "L1"),
        (("nd2nz", L1, GM, 1, 8, 16, 0, 65535, 16, 1), "overrun"),
        (("load_data", L0A, L1, 0, 256, 0), "repeatTimes"),
        (("load_data", L0A, L1, 0, 129, 0), "overrun"),
        (("load_data", L0A, L1, 1023, 1), "overrun"),
        (("load_data", (L0B, 32), L1, 0, 1), "alignment"),
        (("load_data", L0A, L1, 0, 1, 1, 0, 0, False, 1), "addrMode"),
        (("load_data", L0A, L1, 0, 1, 1, 0, 0, True), "16-bit"),
        (("load_data_from_global", L0A, GM, 0, 1, 1, 0, 0, True), "source in L1"),
        (("load_data_with_transpose", L0A, L1, 0, 2, 1, 0, 0), "twice"),
        (("mmad", L0C, L0A, 16, 16, 4096, 0, True), "4095"),
        (("mmad", L0C, L0A, 272, 16, 256, 0, True), "overrun"),
        (("mmad", L0C, L0A, 16, 272, 256, 0, True), "overrun"),
        (("mmad", L0C, L0A, 256, 144, 32, 0, True), "overrun"),
        (("mmad", (L0C, 512), L0A, 16, 16, 32, 0, True), "alignment"),
        (("mmad", L0C, L1, 16, 16, 32, 0, True), "L0A"),
        (("mmad", L0C, L0A, 16, 16, 32, 3, True), "unitFlag"),
        (("fixpipe", GM, L0C, 16, 16, 16, 0, False, NO_QUANT, 1), "dstStride"),
        (("fixpipe", GM, L0C, 16, 16, 16, 8, False, NO_QUANT, 1), "overlaps itself"),
        (("fixpipe", GM, L0C, 16, 16, 16, 16, False, TO_HALF, 1), "quantPre"),
        (("fixpipe", GM, L0C, 16, 17, 32, 16, False, NO_QUANT, 1), "overrun"),
        (("fixpipe_nz", GM, L0C, 8, 16, 16, 32, False, NO_QUANT, 1), "whole fractals"),
        (("fixpipe_nz", (GM, 16), L0C, 16, 1, 16, 32, False, NO_QUANT, 1), "on a block"),
    ],
)
def test_misuse_is_reported(step, complaint):
    script = loaded_script("int8")
    script.add(*step)
    with pytest.raises(SimulationError, match=complaint):
        script.run(np.zeros((16, 16), np.int32))


@pytest.mark.parametrize(
    ("a_rows", "b_columns", "from_zero", "m", "n"),
    [(7, 16, True, 16, 16), (16, 7, True, 16, 16), (16, 16, False, 16, 16), (16, 16, True, 7, 16)],
)
def test_undefined_operands_and_padding_spoil_only_their_own_sums(
    a_rows, b_columns, from_zero, m, n
):
    def store(rows, columns):
        script = Script("int8")
        script.poke(L0A, np.ones((a_rows, 32), np.int8))
        script.poke(L0B, np.ones((b_columns, 32), np.int8))
        script.poke(L0C, np.zeros((7, 16), np.int32))
        script.add("mmad", L0C, L0A, m, n, 32, 0, from_zero)
        return stored_sums(script, rows, columns)

    assert (store(7, 7) == 32).all()
    with pytest.raises(SimulationError, match="undefined"):
        store(8, 8)


def two_mmads(m, n):
    script = loaded_script()
    for _ in range(2):
        script.add("mmad", L0C, L0A, m, n, 16, 0, False, drain=False)
    return script.run(np.ones(1))


def test_only_mmads_of_ten_fractals_order_themselves():
    two_mmads(32, 80)
    with pytest.raises(SimulationError, match="unordered"):
        two_mmads(48, 63)
