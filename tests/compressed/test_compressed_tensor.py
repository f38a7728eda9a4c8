import copy
import io
import pickle

import numpy as np
import pytest
import torch

import hans_npu
from codec_cases import CODECS
from dense_cases import ARRANGEMENTS, BLOCK, bytes_of, make
from hans_npu import CompressedTensor, CorruptDataError, compress, decompress
from hans_npu_cli.arguments import parser


def assert_same(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert bytes_of(got) == bytes_of(expected)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("shape", [(), (0, 3), (70, 301)])
def test_round_trip_on_every_backend(backend, codec, shape):
    x = make("mixed", shape, torch.bfloat16).to(backend.device)
    with backend.active():
        c = compress(x, codec)
        assert (c.shape, c.dtype, c.device, c.codec) == (x.shape, x.dtype, x.device, codec)
        assert c.nbytes == c.payload.untyped_storage().nbytes()
        assert_same(decompress(c), x)
    assert_same(decompress(CompressedTensor.from_bytes(c.to_bytes())), x)


@pytest.mark.parametrize("codec", CODECS)
def test_the_command_offers_the_codec(codec):
    assert parser().parse_args(["compress", "a", "b", "--codec", codec]).codec == codec


@pytest.mark.parametrize("dtype", ARRANGEMENTS)
def test_every_dtype_survives_bytes(dtype):
    x = make("noise", (9, 31), dtype)
    c = CompressedTensor.from_bytes(compress(x).to_bytes())
    assert_same(decompress(c), x)
    assert_same(c[2:5], x[2:5])


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_lists_strides_and_parameters(codec, dtype):
    x = make("weights", (40, 50), dtype)
    tensors = [x.T, x[::3, 1:], x[:1].expand(7, 50), torch.nn.Parameter(x.half()), x[0, 0]]
    for got, tensor in zip(decompress(compress(tensors, codec)), tensors, strict=True):
        assert_same(got, tensor.detach())
        assert not got.requires_grad
    assert decompress(compress([], codec)) == []


@pytest.mark.parametrize("codec", CODECS)
def test_out_is_filled_and_returned(codec):
    x = make("noise", (33, 65), torch.bfloat16)
    c = compress(x, codec)
    for out in (
        torch.empty_like(x),
        x.new_empty(65, 33).T,
        torch.nn.Parameter(x.new_empty(33, 65)),
    ):
        version = out._version
        assert decompress(c, out=out) is out
        assert_same(out.detach(), x)
        assert out._version > version


def test_a_given_table_is_used_and_any_is_lossless():
    x = make("weights", (BLOCK * 2,), torch.bfloat16)
    fitting, other = (hans_npu.dense.fit_table(t) for t in (x, x * 1e20))
    assert torch.equal(compress(x, table=fitting).payload, compress(x).payload)
    assert compress(x, table=other).nbytes > compress(x).nbytes
    assert_same(decompress(compress(x, table=other)), x)

    pdf = torch.zeros(256, dtype=torch.int32)
    assert compress(x, "hans", pdf).nbytes > compress(x, "hans").nbytes
    assert_same(decompress(compress(x, "hans", pdf)), x)
    assert not pdf.any()


INDICES = [
    *(0, -1, np.int64(7), slice(None), slice(3, 47), slice(-9, None), slice(5, 5), slice(70, 99)),
    *(slice(40, 10), slice(1, 50, 3), slice(2, None, 25), slice(3, 4, 1000), ..., None, (), True),
    *((4, 2), (slice(2, 9), 1, slice(0, 50, 7)), (..., 5), (3, slice(None), [1, 2]), ([1, 2], 0)),
    *([5, 0, 5, -2], [], np.array([3, 1]), torch.tensor(6), torch.tensor([[59, 0], [-60, 8]])),
    *(torch.tensor([9, 1], dtype=torch.int32), torch.arange(60) % 7 == 0, torch.zeros(60) > 1),
]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("index", INDICES, ids=str)
def test_indexing_agrees_with_torch(codec, index):
    x = make("weights", (60, 3, 333), torch.bfloat16)
    assert_same(compress(x, codec)[index], x[index])


def test_rows_through_the_kernels(kernel_backend):
    x = make("weights", (60, 999), torch.bfloat16).to(kernel_backend.device)
    c = compress(x.cpu()).to(kernel_backend.device)
    with kernel_backend.active():
        for index in (slice(15, 20), -1, torch.tensor([40, 2])):
            assert_same(c[index], x[index])


def test_rows_decode_only_their_blocks():
    x = make("weights", (4, BLOCK), torch.bfloat16)
    c = compress(x)
    c.payload[c.nbytes // 3 : c.nbytes * 2 // 3] = 0xFF
    for index in (0, slice(3, 4), slice(0, 4, 3), torch.tensor([3, 0])):
        assert_same(c[index], x[index])
    with pytest.raises(CorruptDataError):
        decompress(c)


@pytest.mark.parametrize("index", [4, -5, [0, 4], torch.tensor([-5]), (0, 0, 0)])
def test_an_index_outside_is_refused(index):
    with pytest.raises(IndexError):
        compress(torch.zeros(4, 2))[index]


@pytest.mark.parametrize("codec", CODECS)
def test_pickling_and_copying(codec):
    x = make("weights", (20, 30), torch.bfloat16)
    c = compress(x, codec)
    saved = io.BytesIO()
    torch.save({"weight": c}, saved)
    loaded = torch.load(io.BytesIO(saved.getvalue()), weights_only=True)["weight"]
    for other in (pickle.loads(pickle.dumps(c)), copy.deepcopy(c), loaded):
        assert other.payload.data_ptr() != c.payload.data_ptr()
        assert_same(decompress(other), x)


def test_to_moves_the_payload_only():
    c = compress(torch.zeros(5, 6))
    assert c.to("cpu") is c
    moved = c.to("meta")
    assert (moved.device.type, moved.shape, moved.nbytes) == ("meta", c.shape, c.nbytes)


ZEROS = compress(torch.zeros(4, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: compress(torch.zeros(3), "zip"), ValueError, "dense, hans.*, not 'zip'"),
        (lambda: compress(torch.arange(3), "hans"), ValueError, "not torch.int64"),
        (lambda: compress(torch.eye(3).to_sparse()), ValueError, "sparse"),
        (lambda: compress(np.zeros(3)), TypeError, "not ndarray"),
        (lambda: compress([1.0]), TypeError, "not float"),
        (lambda: compress(torch.zeros(3, device="meta")), RuntimeError, "not on meta"),
        (lambda: decompress(torch.zeros(3)), TypeError, "CompressedTensor"),
        (lambda: decompress(ZEROS, out=torch.zeros(8)), ValueError, r"of shape \(4, 2\)"),
        (lambda: decompress(ZEROS, out=torch.zeros(4, 2).int()), ValueError, "torch.float32"),
        (lambda: decompress([ZEROS], out=[]), ValueError, "needs 1 tensors"),
        (lambda: ZEROS.to(torch.float16), TypeError, "dtype"),
        (lambda: ZEROS[::-1], ValueError, "step"),
        (lambda: CompressedTensor(torch.zeros(3), (1,), torch.int8), ValueError, "uint8"),
        (
            lambda: decompress(CompressedTensor(ZEROS.payload, (3, 2), torch.float32)),
            CorruptDataError,
            "holds 8 words",
        ),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
