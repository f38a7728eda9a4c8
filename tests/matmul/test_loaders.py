"""Each L1 -> L0 loader alone, against a NumPy model of the fractal layouts."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from matmul.cube_script import L0A, L0B, L1, LINES, Script, bits, blocks, line_of, nz, zn, zz

ROOT = Path(__file__).parents[2]
L0_FRACTALS = 128

STRAIGHT = [
    (verb, element)
    for verb in ("a_from_nz", "b_from_zn")
    for element in ("int8", "float16", "bfloat16", "float32")
]
TRANSPOSING = [
    (verb, element)
    for verb in ("a_from_zn", "b_from_nz")
    for element in ("int8", "float16", "bfloat16")
]


def spread(cells, strides, background):
    """A copy of `background` with cells[i][j] at index i * strides[0] + j * strides[1]."""
    memory = background.copy()
    for i, j in np.ndindex(cells.shape[:2]):
        memory[i * strides[0] + j * strides[1]] = cells[i, j]
    return memory


def side_first(cells, gaps=0):
    return 1 + gaps, (cells.shape[0] + gaps) * (1 + gaps)


def k_first(cells, gaps=0):
    return side_first(cells.swapaxes(0, 1), gaps)[::-1]


@pytest.mark.parametrize(("verb", "element"), STRAIGHT + TRANSPOSING)
@pytest.mark.parametrize(("side", "k"), [(1, 1), (40, 37), (16, 50), (70, 8)])
@pytest.mark.parametrize(
    ("source_order", "source_gaps", "order", "gaps"),
    [
        (side_first, 0, side_first, 0),
        (k_first, 0, k_first, 0),
        (side_first, 2, k_first, 1),
        (k_first, 1, side_first, 0),
        (side_first, 0, side_first, 1),
    ],
)
def test_a_tile_lands_by_its_strides_and_nothing_else_changes(
    verb, element, side, k, source_order, source_gaps, order, gaps
):
    operand = bits(element, side, k)
    line = line_of(operand)
    if (verb, element) in TRANSPOSING:
        source = blocks(operand.T, line, line).swapaxes(0, 1)
        operand = np.pad(operand, ((0, -side % line), (0, 0)))
    else:
        source = zz(operand)
    fractals = zz(operand)
    source_strides, strides = source_order(source, source_gaps), order(fractals, gaps)
    before = bits(element, L0_FRACTALS, LINES, line, seed=1)
    l0 = L0A if verb.startswith("a") else L0B

    script = Script(element)
    script.poke(L1, spread(source, source_strides, bits(element, 200, *source.shape[2:], seed=2)))
    script.poke(l0, before)
    script.add(verb, l0, L1, side, k, *source_strides, *strides)
    np.testing.assert_array_equal(script.peek(l0, before), spread(fractals, strides, before))


@pytest.mark.parametrize("element", ["int8", "float16"])
@pytest.mark.parametrize("verb", ["a_from_nz", "a_from_zn", "b_from_nz", "b_from_zn"])
def test_a_tag_names_the_layout_of_the_operand_itself(verb, element):
    """A is m x k and becomes Zz; B is k x n and becomes Zn. The tile fills L0."""
    side, k = 64, 1024 // bits(element).itemsize
    is_a = verb.startswith("a")
    operand = bits(element, side, k) if is_a else bits(element, k, side)
    line = line_of(operand)
    transposing = (verb, element) in TRANSPOSING
    source_strides = (k // line, 1) if transposing else (1, side // LINES)
    l0, expected = (L0A, zz(operand)) if is_a else (L0B, zn(operand))

    script = Script(element)
    script.poke(L1, nz(operand) if verb.endswith("nz") else zn(operand))
    script.add(verb, l0, L1, side, k, *source_strides, *((k // line, 1) if is_a else (1, 4)))
    np.testing.assert_array_equal(script.peek(l0, expected), expected)


@pytest.mark.parametrize("l0", [L0A, L0B])
@pytest.mark.parametrize(
    ("verb", "element"),
    [("vector", element) for element in ("int8", "float16", "float32")]
    + [("vector_transposed", "bfloat16")],
)
@pytest.mark.parametrize(
    ("count", "source_stride", "stride"), [(0, 1, 1), (1, 0, 0), (5, 3, 2), (4, 0, 1), (128, 1, 1)]
)
def test_a_vector_is_a_run_of_fractals(l0, verb, element, count, source_stride, stride):
    shape = L0_FRACTALS, LINES, line_of(bits(element))
    source, expected = bits(element, *shape), bits(element, *shape, seed=1)
    script = Script(element)
    script.poke(L1, source)
    script.poke(l0, expected)
    script.add(verb, l0, L1, count, source_stride, stride)

    run = source[np.arange(count) * source_stride]
    expected[np.arange(count) * stride] = run if verb == "vector" else run.swapaxes(1, 2)
    np.testing.assert_array_equal(script.peek(l0, expected), expected)


def compile_errors(call, to, source):
    program = f"""
        #include "op_kernel/matmul/a2/loaders.h"
        using namespace hans_npu;
        void Use(AscendC::LocalTensor<{to}> to, AscendC::LocalTensor<{source}> from) {{ {call}; }}
    """
    includes = [f"-I{ROOT / folder}" for folder in (".", "include", "op_sim/include")]
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", *includes, "-xc++", "-"]
    result = subprocess.run(command, input=program, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


TILE = "(to, from, 16, 16, {1, 1}, {1, 1})"


@pytest.mark.parametrize(
    ("call", "refused", "accepted", "reason"),
    [
        (f"LoadA<Layout::kZn>{TILE}", "float", "int8_t", "a 32-bit square"),
        (f"LoadB<Layout::kNz>{TILE}", "int32_t", "half", "a 32-bit square"),
        (f"LoadA<Layout::kNz>{TILE}", "int64_t", "float", "no 8-byte types"),
        ("LoadVector<true>(to, from, 1)", "int8_t", "bfloat16_t", "only a 16-bit fractal"),
        ("LoadVector<true>(to, from, 1)", "float", "half", "only a 16-bit fractal"),
    ],
)
def test_what_the_chip_lacks_fails_to_compile(call, refused, accepted, reason):
    assert compile_errors(call, accepted, accepted) == ""
    assert reason in compile_errors(call, refused, refused)


def test_a_loader_converts_no_types():
    assert "no matching function" in compile_errors(f"LoadB<Layout::kZn>{TILE}", "half", "int8_t")
