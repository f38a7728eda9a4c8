"""Every backend and CPU path writes the reference's bytes, and so reads every other's."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from hans_npu.reference import hans as reference
from hans_streams import DTYPES, as_tensor, as_words, decode, encode, same_bits, weights
from hans_vectors import KINDS, VECTORS, assert_matches, generate, vector_input, vector_pdf

BOUNDARIES = (1, 64, 4096, 8192, 32768, 65536, 3 * 32768 + 4096)


def on_each_path(backend):
    """Paths matter only to the CPU codec."""
    for path in hans_npu.cpu.paths()[: 1 if backend.runs_kernels else None]:
        with hans_npu.cpu.force_path(path):
            yield path


def assert_agrees_with_reference(backend, words, dtype=None, **options):
    expected = reference.encode(words, **options)
    for path in on_each_path(backend):
        stream = encode(backend, words, dtype=dtype, **options)
        for name in ("pdf", "mantissa", "fixed"):
            assert np.array_equal(getattr(stream, name), getattr(expected, name)), (name, path)
        assert np.array_equal(stream.var[: len(expected.var)], expected.var), path
        assert not stream.var[len(expected.var) :].any(), path
        restored = decode(backend, expected, words, reshuff=options["reshuff"])
        assert np.array_equal(restored, words), path
    restored = reference.decode(stream, len(words), words.dtype, reshuff=options["reshuff"])
    assert np.array_equal(restored, words)


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_stored_vectors(backend, vector):
    words = vector_input(vector)
    for _ in on_each_path(backend):
        stream = encode(
            backend,
            words,
            fixed_bytes=vector["fixed_bytes"],
            var_bytes=vector["var_capacity"],
            pdf=vector_pdf(vector),
            reshuff=vector["reshuff"],
            cores=vector["max_cores"],
        )
        assert_matches(vector, words, stream)
        assert np.array_equal(decode(backend, stream, words, reshuff=vector["reshuff"]), words)


@given(
    count=st.builds(int.__add__, st.sampled_from(BOUNDARIES), st.integers(-1, 1))
    | st.integers(0, 200_000),
    dtype=st.sampled_from(DTYPES),
    kind=st.sampled_from(KINDS),
    seed=st.integers(0, 1000),
    cores=st.integers(1, 64),
    reshuff=st.booleans(),
    most_count=st.sampled_from([None, None, 0, 3, 0x7F7FFFFF]),
    room=st.floats(0, 1.2),
)
def test_any_stream(backend, count, dtype, kind, seed, cores, reshuff, most_count, room):
    pdf = None
    if most_count is not None:
        pdf = np.random.default_rng(seed).integers(most_count + 1, size=256, dtype=np.int32)
    roomy = hans_npu.hans_buffer_sizes(count, dtype, reshuff=reshuff, cores=cores).fixed
    assert_agrees_with_reference(
        backend,
        generate(kind, seed, count, dtype.itemsize),
        dtype,
        fixed_bytes=roomy + seed if reshuff else 512 + int(room * roomy),
        pdf=pdf,
        reshuff=reshuff,
        cores=cores,
    )


def test_given_counts_whose_bits_are_no_finite_float(backend):
    pdf = np.zeros(256, np.int32)
    pdf[0x39:0x3F] = 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FFFFFFF, 0x7FC00000, 1
    options = {"pdf": pdf, "reshuff": True, "cores": 1}
    assert_agrees_with_reference(
        backend, generate("skewed", 1, 4096, 2), fixed_bytes=20000, **options
    )


@pytest.mark.parametrize("slot", [8447, 8448, 8703, 8704, 8831, 8832, 17151, 17152])
def test_slots_that_just_fit_or_just_do_not(backend, slot):
    words = generate("uniform", 1, 5 * 4096, 2)
    options = {"pdf": None, "reshuff": False, "cores": 1}
    assert_agrees_with_reference(backend, words, fixed_bytes=512 + slot, **options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_top_half_survives(backend, dtype):
    """That is every NaN payload, zero and subnormal of the 16-bit types."""
    halves = np.arange(65536, dtype=np.uint16)
    words = halves if dtype.itemsize == 2 else halves.astype(np.uint32) * 0x10001
    x = as_tensor(words, dtype, backend.device)
    with backend.active():
        assert same_bits(torch.ops.hans.decode(*torch.ops.hans.encode(x), x.shape, dtype), x)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_histogram_is_exact_when_the_distribution_shifts(cpu_path, dtype):
    x = weights(1_300_003, dtype=dtype)
    x[300_000:400_000] *= 1e3
    x[500_000:1_100_000] = 0
    pdf = torch.ops.hans.encode(x)[0].numpy()
    expected = np.bincount(as_words(x) >> 8 * (dtype.itemsize - 1), minlength=256)
    expected[0] += -len(x) % 64
    assert np.array_equal(pdf, expected)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("reshuff", [False, True])
@pytest.mark.parametrize("kind", ["skewed", "uniform"])
def test_the_default_stream_has_40_cores_on_any_number_of_threads(set_threads, kind, reshuff):
    x = as_tensor(generate(kind, 1, 3_000_001, 2))
    streams = []
    for count in (1, 2, 7):
        set_threads(count)
        streams.append(torch.ops.hans.encode(x, reshuff))
        assert all(map(same_bits, streams[0], streams[-1]))
        assert same_bits(torch.ops.hans.decode(*streams[0], x.shape, x.dtype, reshuff), x)
    assert streams[0][2][:4].view(torch.int32)[1] == 40


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("reshuff", [False, True])
def test_tensors_large_enough_to_bypass_the_cache(cpu_path, set_threads, dtype, offset, reshuff):
    """Those stores need alignment, which the offset takes away. Without reshuff, part spills."""
    set_threads(2)
    x = weights(100_003, dtype=dtype).repeat(180 // dtype.itemsize)
    fixed_bytes = None if reshuff else len(x) // 3
    sizes = hans_npu.hans_buffer_sizes(len(x), dtype, reshuff=reshuff, fixed_bytes=fixed_bytes)
    buffers = [torch.empty(offset + size, dtype=torch.uint8)[offset:] for size in sizes]
    pdf = torch.empty(256, dtype=torch.int32)
    hans_npu.npu_hans_encode(x, True, reshuff, out=(pdf, *buffers))
    out = torch.zeros(offset + len(x), dtype=dtype)[offset:]
    assert same_bits(hans_npu.npu_hans_decode(*buffers, pdf, reshuff, out=out), x)


@pytest.mark.slow
def test_past_2_to_the_31_values():
    count = 2**31 + 2**24 + 77
    x = torch.ones(count, dtype=torch.bfloat16)
    varied = weights(2**20)
    for start in (0, 2**31 - 2**19, count - len(varied)):
        x[start : start + len(varied)] = varied
    with pytest.raises(ValueError, match="too many for cores=1"):
        torch.ops.hans.encode(x, cores=1)

    stream = torch.ops.hans.encode(x)
    assert stream[0].max() == 0x7F7FFFFF
    x.zero_()
    torch.ops.hans.decode(*stream, out=x)
    for start in (0, 2**31 - 2**19, count - len(varied)):
        assert same_bits(x[start : start + len(varied)], varied)
        x[start : start + len(varied)] = 1
    assert x.min() == x.max() == 1
