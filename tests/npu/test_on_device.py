"""What only NPU tensors meet: graphs, and the limits of CANN's own operators."""

import pytest
import torch

import hans_npu


def weights(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).bfloat16()


def same_bits(a, b):
    return torch.equal(*(x.cpu().contiguous().view(torch.uint8) for x in (a, b)))


def replays_as_it_runs(call, *shape):
    x = weights(*shape).npu()
    call(x)
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        out = call(x)
    for seed in (1, 2):
        x.copy_(weights(*shape, seed=seed))
        graph.replay()
        assert same_bits(out, call(x))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.ops.hans.sort(x)[0],
        lambda x: torch.ops.hans.matmul(x, x, transpose_b=True),
        lambda x: torch.ops.hans.repeat_interleave(x, 3, 0),
    ],
)
def test_an_operator_replays_in_a_graph(npu_backend, call):
    replays_as_it_runs(call, 16, 64)


@pytest.mark.parametrize("exact", [False, True])
def test_a_compressed_model_replays_in_a_graph(npu_backend, exact):
    model = torch.nn.Sequential(torch.nn.Linear(256, 384)).bfloat16().requires_grad_(False).npu()
    hans_npu.compress_model(model, exact=exact)
    assert type(model[0].weight) is not torch.nn.Parameter
    replays_as_it_runs(model, 3, 256)


@pytest.mark.parametrize("dims", [6, 9])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.int64])
def test_strided_tensors_of_many_dimensions_round_trip(npu_backend, dtype, dims):
    x, order = (weights(*[2] * (dims - 1), 3) * 9).to(dtype), range(dims)[::-1]
    compressed = hans_npu.compress(x.npu().permute(*order))
    out = torch.empty_like(x, device="npu")
    hans_npu.decompress(compressed, out=out.permute(*order))
    assert same_bits(out, x)
