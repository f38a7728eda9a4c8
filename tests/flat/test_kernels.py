"""The flat kernels on the simulator, at several core counts, against the reference."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hans_npu
from flat_cases import KINDS, SHAPES, matrix, words
from flat_kernel_cases import (
    as_stream,
    decode,
    encode,
    exact_product,
    gather,
    grouped_linear,
    integers,
    linear,
    reference_stream,
)
from hans_npu import _core
from hans_npu.reference import flat as reference

SOCS = ["Ascend910B1", "Ascend950PR"]
MIXED_SHAPE = (47, 581)


@pytest.fixture(params=SOCS)
def soc(request):
    return request.param


@pytest.fixture(params=[2, 6, None], ids=["2 cores", "6 cores", "all cores"])
def chip(request, soc):
    with hans_npu.simulate(soc, request.param) as simulation:
        yield simulation


@pytest.fixture
def small_chip(soc):
    with hans_npu.simulate(soc, 4) as simulation:
        yield simulation


def assert_decodes_to(result, expected):
    out, bad = result
    assert not bad
    np.testing.assert_array_equal(words(out), words(expected))


def assert_round_trip(x):
    stream, rest = encode(x)
    assert stream.numpy().tobytes() == reference.encode(words(x))
    assert (rest == 0xAA).all()
    assert_decodes_to(decode(stream, x.shape), x)


@pytest.mark.parametrize("shape", [*SHAPES, (9, 128), (33, 192), (700, 7), (300, 127)], ids=str)
def test_every_shape_has_the_reference_bytes(chip, shape):
    assert_round_trip(matrix("mixed", shape))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_the_reference_bytes(small_chip, kind):
    assert_round_trip(matrix(kind, (41, 449)))


@pytest.mark.parametrize("extra", [0, 1], ids=["most exceptions", "wide"])
def test_the_limit_on_exceptions(small_chip, extra):
    x = torch.ones(16, 256, dtype=torch.bfloat16)
    x.view(-1)[3 : 61 * (64 + extra) : 61] = 1e-20
    assert_round_trip(x)


@pytest.mark.parametrize(("first", "count"), [(0, 1), (5, 7), (15, 2), (16, 16), (3, 44), (47, 0)])
def test_any_range_of_rows(chip, first, count):
    x = matrix("mixed", MIXED_SHAPE)
    assert_decodes_to(decode(reference_stream(x), x.shape, first, count), x[first : first + count])


def test_a_range_outside_the_matrix_is_refused(small_chip):
    with pytest.raises(ValueError, match="8 rows from row 40 on are not among the matrix's 47"):
        decode(reference_stream(matrix("normal", MIXED_SHAPE)), MIXED_SHAPE, 40, 8)


@pytest.mark.parametrize("shape", [MIXED_SHAPE, (47, 256), (47, 5)], ids=str)
@pytest.mark.parametrize("indices", [[], [46, 0, 17, 17, 31, 32, 8, 15, 16]], ids=len)
def test_gathered_rows(chip, shape, indices):
    x = matrix("mixed", shape)
    assert_decodes_to(gather(reference_stream(x), shape, indices), x[indices])


@pytest.mark.parametrize("shape", [MIXED_SHAPE, (47, 256), (47, 0)], ids=str)
@pytest.mark.parametrize("index", [-1, 47, 2**62])
def test_a_bad_index_sets_the_status(small_chip, shape, index):
    assert gather(reference_stream(matrix("normal", shape)), shape, [3, index, 5])[1]


def test_a_stream_may_start_at_any_byte(small_chip):
    x = matrix("mixed", MIXED_SHAPE)
    stream = as_stream(b"\0" + reference.encode(words(x)))[1:]
    assert_decodes_to(decode(stream, x.shape), x)


def damaged_streams(x, count):
    """Bits flipped in the header, the entries, the bases and the side; then streams cut short."""
    random = np.random.default_rng(0)
    sound = np.frombuffer(reference.encode(words(x)), np.uint8)
    side_at = int(sound[32:36].view(np.uint32)[0])
    parts = [(0, 32), (32, 104), (32, 104), (104, 245), (side_at, side_at + 80)]
    for number in range(count):
        stream = sound.copy()
        stream[random.integers(*parts[number % len(parts)])] ^= 1 << random.integers(8)
        yield stream.tobytes()
    for size in (0, 31, 600, side_at - 1, side_at, len(sound) - 1):
        yield sound[:size].tobytes()


def reference_verdict(stream, shape):
    try:
        decoded = reference.decode(stream)
    except ValueError:
        return None
    return decoded if decoded.shape == shape else None


def test_the_decoder_judges_damage_as_the_reference_does(small_chip):
    x = matrix("mixed", MIXED_SHAPE)
    verdicts = set()
    for stream in damaged_streams(x, 80):
        expected = reference_verdict(stream, x.shape)
        out, bad = decode(as_stream(stream), x.shape)
        assert bad == (expected is None)
        assert bad or (words(out) == expected).all()
        verdicts.add(bad)
    assert verdicts == {False, True}


@pytest.mark.parametrize("rows", [2, 530], ids=["alone", "in teams"])
def test_damage_does_not_put_the_product_out_of_step(small_chip, rows):
    weight = matrix("mixed", MIXED_SHAPE)
    x = integers(rows, weight.shape[1])
    for stream in damaged_streams(weight, 30 if rows == 2 else 5):
        _, bad = linear(x, as_stream(stream), len(weight))
        assert bad == (reference_verdict(stream, weight.shape) is None)


@pytest.mark.parametrize("biased", [False, True], ids=["", "biased"])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        *[(0, 5, 64), (3, 0, 64), (3, 5, 0), (1, 1, 1), (2, 20, 63), (1, 16, 64)],
        *[(17, 33, 321), (1, 300, 1344), (40, 70, 2624), (273, 41, 576)],
    ],
)
def test_products_are_exact(chip, m, n, k, biased):
    x, weight = integers(m, k), integers(n, k, seed=1)
    bias = integers(n, seed=2) if biased else None
    out, bad = linear(x, reference_stream(weight), n, bias)
    assert not bad
    assert torch.equal(out, exact_product(x, weight, bias))


@pytest.mark.parametrize("soc", SOCS)
@settings(max_examples=15)
@given(
    m=st.integers(1, 300),
    n=st.integers(1, 300),
    k=st.integers(1, 900),
    cube_cores=st.integers(1, 20),
)
def test_any_product_on_any_number_of_cores(soc, m, n, k, cube_cores):
    x, weight, bias = integers(m, k), integers(n, k, seed=1), integers(n, seed=2)
    with hans_npu.simulate(soc, 2 * cube_cores):
        out, bad = linear(x, reference_stream(weight), n, bias)
    assert not bad
    assert torch.equal(out, exact_product(x, weight, bias))


def test_a_block_that_fills_the_950s_l1_takes_its_stages_in_halves():
    x, weight, bias = integers(256, 840), integers(256, 840, seed=1), integers(256, seed=2)
    with hans_npu.simulate("Ascend950PR", 2) as simulation:
        assert _core.FlatProductPlan(simulation.chip, 256, 256, 840, None, 0).block == (256, 256)
        out, _ = linear(x, reference_stream(weight), 256, bias)
    assert torch.equal(out, exact_product(x, weight, bias))


@pytest.mark.parametrize("kind", ["mixed", "row_scales", "zero_rows"])
def test_a_product_sees_every_weight_bit_for_bit(small_chip, kind):
    weight = matrix(kind, (35, 523))
    out, bad = linear(torch.eye(523, dtype=torch.bfloat16), reference_stream(weight), 35)
    assert not bad
    assert torch.equal(out, weight.T)


@pytest.mark.parametrize(("cores", "m", "n", "k"), [(4, 400, 130, 2624), (8, 500, 330, 1088)])
def test_teams_share_their_rings(cores, m, n, k):
    x, weight = integers(m, k), integers(n, k, seed=1)
    stream = reference_stream(weight)
    with hans_npu.simulate(cores=cores) as simulation:
        assert _core.FlatProductPlan(simulation.chip, m, n, k, None, len(stream)).team > 1
        assert torch.equal(linear(x, stream, n)[0], exact_product(x, weight))


@pytest.mark.parametrize("m", [1, 16, 256, 512, 8192])
@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (152064, 8192), (8192, 29568)])
def test_the_ring_is_small_whatever_the_weight(m, n, k):
    chip = _core.Chip.named("Ascend910B1")
    launch = _core.FlatProductPlan(chip, m, n, k, None, 2 * n * k).launch(chip)
    assert launch.workspace_bytes <= 19e6


@pytest.mark.parametrize(
    ("rows", "sizes", "n", "k"),
    [
        (5, [2, 0, 0, 3], 32, 320),
        (40, [0, 1, 19, 0, 17, 0], 21, 581),
        (300, [290, 10], 50, 64),
        (3, [0, 0], 16, 256),
        (3, [], 16, 256),
        (0, [0, 0], 16, 256),
    ],
    ids=str,
)
def test_grouped_products_are_exact(chip, rows, sizes, n, k):
    x, weights = integers(rows, k), integers(len(sizes), n, k, seed=1)
    bias = integers(len(sizes), n, seed=2)
    expected = torch.zeros(rows, n, dtype=torch.bfloat16)
    for group, (end, size) in enumerate(zip(np.cumsum(sizes), sizes, strict=True)):
        expected[end - size : end] = exact_product(x[end - size : end], weights[group], bias[group])
    out, bad = grouped_linear(x, reference_stream(weights.flatten(0, 1)), n, sizes, bias)
    assert not bad
    assert torch.equal(out, expected)


@pytest.mark.parametrize("sizes", [[-1, 3, 3], [2, 2, 2], [0, 0, 6], [2**63 - 1, 2**63 - 1, 7]])
def test_bad_group_sizes_set_the_status(chip, sizes):
    assert grouped_linear(integers(5, 320), reference_stream(integers(60, 320)), 20, sizes)[1]
