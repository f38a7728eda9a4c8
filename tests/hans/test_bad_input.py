"""Bad arguments are named, and damaged streams are refused: by an error, or through `status`."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from hans_npu.reference import hans as reference
from hans_streams import as_tensor, decode, weights, zeroed_buffers
from hans_vectors import generate

hans = torch.ops.hans


def freed(tensor):
    tensor = tensor.clone()
    tensor.untyped_storage().resize_(0)
    return tensor


BAD_BUFFERS = [
    ("pdf", lambda pdf: pdf.long(), "pdf must be 256 int32, not torch.int64"),
    ("pdf", lambda pdf: pdf[:255], r"pdf must be 256 int32, .* \(255,\)"),
    ("mantissa", lambda m: m[:-1], "mantissa needs at least 1024 bytes .* has 1023"),
    ("mantissa", lambda m: m.half(), "mantissa must be uint8 or torch.bfloat16"),
    ("mantissa", lambda m: m.repeat(2)[::2], "mantissa must be contiguous"),
    ("fixed", lambda fixed: fixed[:511], "fixed needs at least 512 bytes"),
    ("fixed", freed, "fixed needs .* bytes of storage"),
    ("var", lambda var: var.int(), "var must be uint8 or torch.bfloat16"),
    ("status", lambda status: status.long(), "status must be one int32"),
]


@pytest.fixture
def x(backend):
    return weights(1000, device=backend.device)


@pytest.fixture
def arguments(x):
    return {**zeroed_buffers(x), "status": x.new_zeros(1, dtype=torch.int32)}


@pytest.mark.parametrize(("name", "spoil", "message"), BAD_BUFFERS, ids=[b[2] for b in BAD_BUFFERS])
def test_bad_buffers(backend, x, arguments, name, spoil, message):
    arguments[name] = spoil(arguments[name])
    with backend.active():
        with pytest.raises(ValueError, match=message):
            hans.encode.out(x, **arguments)
        with pytest.raises(ValueError, match=message):
            hans.decode.out(**arguments, out=x)


def test_bad_values_and_options(backend, x, arguments):
    short = {**arguments, "fixed": arguments["fixed"][:-2]}
    twice = {**arguments, "var": arguments["fixed"][600:]}
    inside_fixed = arguments["fixed"][: x.nbytes].view(x.dtype)
    calls = {
        "x must be bfloat16, float16 or float32, not torch.int8": lambda: hans.encode(x.char()),
        "out must be bfloat16": lambda: hans.decode.out(**arguments, out=x.int()),
        "dtype must be bfloat16": lambda: hans.decode(**arguments, shape=[1], dtype=torch.int16),
        "cores must be at least 1": lambda: hans.encode(x, cores=0),
        "x needs 2000 bytes of storage": lambda: hans.encode(freed(x)),
        "out needs 2000 bytes of storage": lambda: hans.decode.out(**arguments, out=freed(x)),
        "fixed needs at least 10000 bytes with reshuff": lambda: hans.encode.out(x, **short),
        "fixed overlaps var": lambda: hans.encode.out(x, **twice),
        "fixed overlaps x": lambda: hans.encode.out(inside_fixed, **arguments),
        "out overlaps fixed": lambda: hans.decode.out(**arguments, out=inside_fixed),
        "out needs memory for every": lambda: hans.decode.out(**arguments, out=x[:1].expand(9)),
        "shape must be": lambda: hans.decode(**arguments, shape=[-1], dtype=x.dtype),
        "mantissa needs": lambda: hans.decode(**arguments, shape=[2**50], dtype=x.dtype),
        "out must be .pdf, mantissa": lambda: hans_npu.npu_hans_encode(x, out=[x]),
        "numel must be": lambda: hans_npu.hans_buffer_sizes(-1, x.dtype),
        "too many": lambda: hans_npu.hans_buffer_sizes(2**63 - 1, x.dtype),
    }
    for message, call in calls.items():
        with backend.active(), pytest.raises(ValueError, match=message):
            call()
    assert not any(buffer.any() for buffer in arguments.values())


def test_buffers_on_another_device(x, arguments):
    arguments["mantissa"] = arguments["mantissa"].to("meta")
    with pytest.raises(ValueError, match=r"mantissa must be on .* not on meta"):
        hans.encode.out(x, **arguments)


def assert_encoder_refuses(backend, message, x, reshuff, **arguments):
    status = x.new_zeros(1, dtype=torch.int32)
    if backend.runs_kernels:
        with backend.active():
            hans.encode.out(x, reshuff, **arguments, status=status)
        assert status.item() > 0
    else:
        with pytest.raises(ValueError, match=message):
            hans.encode.out(x, reshuff, **arguments, status=status)


def test_negative_counts(backend, x):
    buffers = zeroed_buffers(x)
    buffers["pdf"][200] = -1
    assert_encoder_refuses(backend, "pdf .* negative", x, True, **buffers, statistic=False)


def test_a_spill_that_does_not_fit_marks_the_stream(backend):
    words = generate("uniform", 1, 65536, 2)
    needed = len(reference.encode(words, fixed_bytes=50_000).var)
    x = as_tensor(words, device=backend.device)
    buffers = zeroed_buffers(x, reshuff=False, fixed_bytes=50_000, var_bytes=needed)
    var = buffers.pop("var")
    assert_encoder_refuses(backend, f"var needs {needed} bytes", x, False, **buffers, var=var[:-1])
    assert var[-1] == 0
    assert buffers["fixed"][:512].view(torch.int32)[5] == 1
    stream = [buffer.cpu().numpy() for buffer in (*buffers.values(), var)]
    assert decode(backend, stream, words, reshuff=False) is None
    with pytest.raises(hans_npu.CorruptDataError, match="ran out of var"):
        hans_npu.hans_used_bytes(buffers["fixed"])


@pytest.mark.parametrize("size", [0, 511, 512])
def test_used_bytes_of_what_is_no_stream(size):
    with pytest.raises(hans_npu.CorruptDataError, match="fixed"):
        hans_npu.hans_used_bytes(torch.zeros(size, dtype=torch.uint8))


WORDS = generate("skewed", 1, 65536 + 640, 2)
WHOLE = reference.encode(WORDS, fixed_bytes=100_000, reshuff=True)
SPILLING = reference.encode(WORDS, fixed_bytes=36_000)
PAYLOAD_ENDS = 512 + np.cumsum(WHOLE.fixed[:512].view("<i4")[8:10])
LAST_COUNTERS = PAYLOAD_ENDS[1] - 256
LAST_WIDTHS = PAYLOAD_ENDS[1] - 8448 - 128


def changed(stream, offset, change, dtype="<i4"):
    fixed = stream.fixed.copy()
    field = fixed[offset : offset + np.dtype(dtype).itemsize].view(dtype)
    field[0] = change(int(field[0]))
    return stream._replace(fixed=fixed)


DAMAGED = {
    "magic": changed(WHOLE, 0, lambda magic: magic + 1),
    "no cores": changed(WHOLE, 4, lambda _: 0),
    "57 cores": changed(changed(WHOLE, 4, lambda _: 57), 0, lambda _: 57 * 12138),
    "groups": changed(WHOLE, 8, lambda groups: groups + 1),
    "groups in var": changed(WHOLE, 16, lambda _: 1),
    "negative payload": changed(WHOLE, 32, lambda _: -128),
    "huge payload": changed(WHOLE, 32, lambda _: 2**31 - 128),
    "payload a block short": changed(WHOLE, 36, lambda size: size - 128),
    "spill from nowhere": changed(WHOLE, 256, lambda _: 4096),
    "counter of 17": changed(WHOLE, LAST_COUNTERS, lambda _: 17),
    "negative counter": changed(WHOLE, LAST_COUNTERS, lambda _: -1),
    "other counter": changed(WHOLE, LAST_COUNTERS, lambda counter: counter % 16 + 1),
    "width of 0": changed(WHOLE, LAST_WIDTHS, lambda _: 0, "<u2"),
    "width of 9": changed(WHOLE, LAST_WIDTHS, lambda _: 9, "<u2"),
    "width of 65535": changed(WHOLE, LAST_WIDTHS, lambda _: 65535, "<u2"),
    "other width": changed(WHOLE, LAST_WIDTHS, lambda width: width % 8 + 1, "<u2"),
    "width of an absent group": changed(WHOLE, LAST_WIDTHS + 126, lambda _: 1, "<u2"),
    "truncated fixed": WHOLE._replace(fixed=WHOLE.fixed[: PAYLOAD_ENDS[1] - 1]),
    "negative count": WHOLE._replace(pdf=WHOLE.pdf - 1),
}


@pytest.mark.parametrize("stream", DAMAGED.values(), ids=DAMAGED)
def test_damaged_streams(backend, stream):
    assert decode(backend, stream, WORDS, reshuff=True) is None


def test_counters_that_claim_more_blocks_than_there_are(backend):
    words = generate("constant", 1, 2 * 4096, 2)
    stream = reference.encode(words, fixed_bytes=512 + 8448 + 384)
    stream.fixed[512 + 256 + 8192 :] = 0
    assert decode(backend, stream, words, reshuff=False) is None


def test_good_streams_decoded_wrongly(backend):
    assert np.array_equal(decode(backend, WHOLE, WORDS, reshuff=True), WORDS)
    assert decode(backend, WHOLE, WORDS, reshuff=False) is None
    assert decode(backend, WHOLE, WORDS[:-64], reshuff=True) is None
    assert np.array_equal(decode(backend, SPILLING, WORDS, reshuff=False), WORDS)
    assert decode(backend, SPILLING._replace(var=SPILLING.var[:-1]), WORDS, reshuff=False) is None


@given(
    offset=st.integers(0, 511)
    | st.integers(LAST_WIDTHS, LAST_WIDTHS + 127)
    | st.integers(LAST_COUNTERS, PAYLOAD_ENDS[1] - 1)
    | st.integers(512, PAYLOAD_ENDS[1]),
    flip=st.integers(1, 255),
)
def test_any_damage_gets_the_verdict_of_the_reference(backend, offset, flip):
    stream = changed(WHOLE, offset, lambda byte: byte ^ flip, "u1")
    restored = decode(backend, stream, WORDS, reshuff=True)
    try:
        expected = reference.decode(stream, len(WORDS), WORDS.dtype, reshuff=True)
    except ValueError:
        assert restored is None
    else:
        assert np.array_equal(restored, expected)
