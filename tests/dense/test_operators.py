"""The dense operators as torch sees them, and what they say to bad input."""

import random

import pytest
import torch

import hans_npu
from dense_cases import BLOCK, TABLE_BYTES, bytes_of, encode, make
from hans_npu import dense, reference

ops = torch.ops.hans


@pytest.fixture
def x():
    return make("weights", (300, 64), torch.bfloat16)


def buffers_for(x):
    stream = torch.zeros(dense.stream_bound(x.numel(), x.dtype), dtype=torch.uint8)
    return {"stream": stream, "size": torch.zeros(1, dtype=torch.int64)}


def test_opcheck(x):
    table, stream, status = dense.fit_table(x), encode(x), torch.zeros(1, dtype=torch.int32)
    opcheck = torch.library.opcheck
    opcheck(ops.dense_encode.default, (x, table))
    opcheck(ops.dense_encode.out, (x, table), buffers_for(x))
    opcheck(ops.dense_decode.default, (stream, [7, 64], x.dtype, 128), {"status": status})
    opcheck(ops.dense_decode.out, (stream,), {"out": torch.zeros_like(x)})
    opcheck(ops.dense_gather.default, (stream, x.shape, x.dtype, torch.tensor([[5, 0]])))


def test_a_round_trip_compiles_whole_for_any_size(x):
    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def round_trip(x, table):
        stream, _ = ops.dense_encode(x, table)
        return ops.dense_decode(stream, x.shape, x.dtype)

    for rows in (300, 41):
        assert torch.equal(round_trip(x[:rows], dense.fit_table(x)), x[:rows])


def test_the_serving_form_reuses_a_table_and_buffers(backend, x):
    table = dense.fit_table(x).to(backend.device)
    buffers = {name: tensor.to(backend.device) for name, tensor in buffers_for(x).items()}
    out = torch.empty_like(x, device=backend.device)
    for kind in ("noise", "weights", "mask"):
        values = make(kind, x.shape, x.dtype, seed=9).to(backend.device)
        version = out._version
        with backend.active():
            ops.dense_encode.out(values, table, **buffers)
            ops.dense_decode.out(buffers["stream"], out=out)
        assert bytes_of(out) == bytes_of(values)
        assert out._version > version
        assert (int(buffers["size"]) < x.nbytes) == (kind != "noise")


def test_a_parameter_is_encoded_without_a_graph(x):
    stream, size = ops.dense_encode(torch.nn.Parameter(x).T, dense.fit_table(x))
    assert not stream.requires_grad
    assert torch.equal(ops.dense_decode(stream[:size], x.T.shape, x.dtype), x.T)


@pytest.mark.parametrize(
    ("kind", "dtype", "most"),
    [
        ("weights", torch.bfloat16, 0.667),
        ("columns", torch.bfloat16, 0.669),
        ("weights", torch.float16, 0.853),
        ("weights", torch.float32, 0.834),
        ("weights", torch.float64, 0.90),
        ("weights", torch.float8_e4m3fn, 0.84),
        ("weights", torch.float8_e5m2, 0.71),
        ("weights", torch.int8, 0.70),
        ("widened", torch.float32, 0.43),
        ("widened", torch.float16, 0.667),
        ("positive", torch.bfloat16, 0.61),
        ("pruned", torch.bfloat16, 0.44),
        ("mask", torch.bool, 0.127),
        ("mask", torch.float32, 0.032),
        ("constant", torch.float32, 0.001),
        ("noise", torch.uint8, 1.001),
        ("noise", torch.bfloat16, 1.001),
    ],
    ids=str,
)
def test_it_gains_on_what_checkpoints_hold(kind, dtype, most):
    x = make(kind, (1024, 512), dtype)
    assert len(encode(x)) <= most * x.nbytes


def test_bad_arguments_are_named(x):
    table, stream, buffers = dense.fit_table(x), encode(x), buffers_for(x)
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    overlapping = buffers["stream"][:TABLE_BYTES]
    for message, call in {
        f"table needs {TABLE_BYTES} bytes": lambda: ops.dense_encode(x, table[1:]),
        "table must be a contiguous row of uint8": lambda: ops.dense_encode(x, table.int()),
        "stream needs": lambda: ops.dense_encode.out(x, table, **buffers | {"stream": stream}),
        "size must be one int64": lambda: ops.dense_encode.out(x, table, **buffers | {"size": x}),
        "stream overlaps table": lambda: ops.dense_encode.out(x, overlapping, **buffers),
        "x needs 38400 bytes of storage": lambda: ops.dense_encode(freed, table),
        "out overlaps stream": lambda: ops.dense_decode.out(stream, out=stream[:64].view(x.dtype)),
        "first must not be negative": lambda: ops.dense_decode(stream, [1], x.dtype, -1),
        "status must be one int32": lambda: ops.dense_decode(stream, [1], x.dtype, status=x),
        "not torch.qint8": lambda: dense.stream_bound(1, torch.qint8),
        "indices must be": lambda: ops.dense_gather(stream, x.shape, x.dtype, x),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    for index in (-1, 300):
        with pytest.raises(IndexError, match=f"index {index} is outside the 300 rows"):
            ops.dense_gather(stream, x.shape, x.dtype, torch.tensor([0, index]))


@pytest.mark.parametrize(
    ("at", "byte", "message"),
    [
        (0, 0, "magic"),
        (4, 2, "version 2"),
        (4, 3, "version 3"),
        (5, 4, "4-byte words"),
        (7, 1, "reserved"),
        (15, 1, "index"),
    ],
)
def test_a_damaged_header_is_explained(x, at, byte, message):
    stream = encode(x)
    stream[at] = byte
    with pytest.raises(hans_npu.CorruptDataError, match=message):
        ops.dense_decode(stream, x.shape, x.dtype)


def test_more_values_than_the_stream_holds_are_refused(x):
    with pytest.raises(hans_npu.CorruptDataError, match="holds 19200 words"):
        ops.dense_decode(encode(x), [2], x.dtype, x.numel() - 1)


def test_every_truncation_is_refused():
    x = make("weights", (500,), torch.bfloat16)
    stream = encode(x)
    for size in range(len(stream)):
        with pytest.raises(hans_npu.CorruptDataError):
            ops.dense_decode(stream[:size].clone(), x.shape, x.dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float8_e5m2], ids=str)
def test_damage_is_judged_as_the_reference_judges_it(dtype):
    x = make("weights", (BLOCK + 300,), dtype)
    stream, chance, refusals = encode(x), random.Random(0), 0
    for _ in range(200):
        damaged = stream.clone()
        at = chance.choice([chance.randrange(16, 120), chance.randrange(16, len(stream))])
        damaged[at] ^= 1 << chance.randrange(8)
        try:
            expected = reference.dense.decode(bytes_of(damaged)).tobytes()
        except ValueError:
            refusals += 1
            with pytest.raises(hans_npu.CorruptDataError):
                ops.dense_decode(damaged, x.shape, dtype)
        else:
            assert bytes_of(ops.dense_decode(damaged, x.shape, dtype)) == expected
    assert 20 < refusals < 180
