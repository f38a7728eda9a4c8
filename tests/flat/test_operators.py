import pytest
import torch

import hans_npu
from flat_cases import matrix, words
from hans_npu.reference import flat as reference

ops = torch.ops.hans
SHAPE = (20, 130)


@pytest.fixture
def x(backend):
    return matrix("mixed", SHAPE).to(backend.device)


def test_encode_into_buffers_and_decode_rows(backend, x):
    stream = torch.empty(hans_npu.flat.stream_bound(SHAPE), dtype=torch.uint8, device=x.device)
    size = torch.empty(1, dtype=torch.int64, device=x.device)
    out = torch.empty_like(x[3:18])
    with backend.active():
        ops.flat_encode.out(x, stream=stream, size=size)
        ops.flat_decode.out(stream, SHAPE, 3, out=out)
        padded, its_size = ops.flat_encode(x)
    expected = reference.encode(words(x))
    assert stream[: int(size)].cpu().numpy().tobytes() == expected
    assert padded.cpu().numpy().tobytes() == expected.ljust(len(stream), b"\0")
    assert int(its_size) == int(size)
    assert (words(out) == words(x[3:18])).all()


def test_opcheck(backend, x):
    with backend.active():
        stream, _ = ops.flat_encode(x)
        indices = torch.tensor([[3, 19], [0, 3]], device=x.device)
        backend.opcheck(ops.flat_encode.default, (x,))
        backend.opcheck(ops.flat_decode.default, (stream, SHAPE, 2, 7))
        backend.opcheck(ops.flat_gather.default, (stream, SHAPE, indices))


@pytest.mark.parametrize("shape", [(20, 128), (10, 2, 128), (20, 8, 16), (5, 3, 11)], ids=str)
@pytest.mark.parametrize("index", [-1, 20, 2**62])
def test_an_index_outside_raises_or_sets_the_status(backend, shape, index):
    status = torch.zeros(1, dtype=torch.int32, device=backend.device)
    indices = torch.tensor([1, index], device=backend.device)
    with backend.active():
        stream, _ = ops.flat_encode(torch.ones(shape, dtype=torch.bfloat16, device=backend.device))
        if backend.runs_kernels:
            ops.flat_gather(stream, shape, indices, status=status)
            assert status.item()
        else:
            with pytest.raises(IndexError, match=f"index {index} "):
                ops.flat_gather(stream, shape, indices, status=status)


def test_bad_arguments_are_named():
    x = matrix("normal", SHAPE)
    stream, size = ops.flat_encode(x)
    for message, call in {
        "must be torch.bfloat16": lambda: ops.flat_encode(x.half()),
        "stream needs": lambda: ops.flat_encode.out(x, stream=stream[:-1], size=size),
        "size must be": lambda: ops.flat_encode.out(x, stream=stream, size=size.int()),
        "overlaps": lambda: ops.flat_decode.out(
            stream, SHAPE, out=stream[:260].view(x.dtype)[None]
        ),
        "outside the shape": lambda: ops.flat_decode(stream, SHAPE, 15, 6),
        "must not be negative": lambda: ops.flat_decode(stream, (-1, 4)),
        "out must be rows": lambda: ops.flat_decode.out(stream, SHAPE, out=x[:, :5].clone()),
        "indices must be": lambda: ops.flat_gather(stream, SHAPE, torch.ones(1)),
        "too large": lambda: hans_npu.flat.stream_bound((2**30, 2**30)),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
