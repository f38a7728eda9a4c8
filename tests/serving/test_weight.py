import contextlib
import copy
import io
import weakref

import pytest
import safetensors.torch
import torch
from torch.nn import functional

import hans_npu
from hans_npu.weight import CompressedWeight, Usage
from serving_cases import same_bits


@pytest.fixture(params=[False, True], ids=["rows", "transposed"])
def pair(request):
    plain = torch.randn(96, 200, generator=torch.Generator().manual_seed(0)).bfloat16()
    weight = CompressedWeight.of(plain, Usage(transposed=request.param))
    return torch.nn.Parameter(weight, requires_grad=False), plain


READS = {
    "whole": lambda w: w,
    "data": lambda w: w.data,
    "transpose": lambda w: w.T,
    "row": lambda w: w[90],
    "window": lambda w: w[3:80:7, 5:][2:, ::3],
    "nothing": lambda w: w[96:],
    "indices": lambda w: w[torch.tensor([5, 1])],
    "reshape": lambda w: w.t().reshape(-1, 8),
    "chunk": lambda w: w.chunk(3, dim=1)[2],
    "expand": lambda w: w[:1].expand(3, -1),
    "bits": lambda w: w.view(torch.int16),
    "float": lambda w: w.float(),
    "integers": lambda w: w.to(torch.int32),
    "cat": lambda w: torch.cat([w, w * 2]),
    "product": lambda w: torch.ones(3, 96, dtype=w.dtype) @ w,
    "as the input": lambda w: functional.linear(w, w),
    "scaled addmm": lambda w: torch.addmm(w[0], torch.ones(2, 96, dtype=w.dtype), w, beta=2),
    "list": lambda w: torch.tensor(w[2].tolist()),
    "numpy": lambda w: torch.from_numpy(w.float().numpy()),
}


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
def test_it_reads_as_the_tensor_does(pair, mode):
    weight, plain = pair
    assert (weight.shape, weight.stride(), weight.dtype) == (plain.shape, (200, 1), plain.dtype)
    for name, read in READS.items():
        with mode():
            assert same_bits(read(weight), read(plain)), name


WRITES = {
    "copy": lambda w: w.copy_(torch.ones(96, 200)),
    "through data": lambda w: w.data.mul_(3),
    "through a view": lambda w: w.data[4].zero_(),
    "item": lambda w: w.__setitem__((slice(2, 9), 3), 1.5),
    "from itself": lambda w: w[:10].add_(w[20:30]),
    "out": lambda w: torch.neg(w, out=w),
    "foreach": lambda w: torch._foreach_mul_([w[:5], w[50:]], 2),
    "new data": lambda w: setattr(w, "data", torch.ones(7, 300)),
}


@pytest.mark.parametrize("write", WRITES)
def test_no_write_is_lost(pair, write):
    weight, plain = pair
    other, before = copy.deepcopy(weight), plain.clone()
    WRITES[write](weight), WRITES[write](plain)
    assert isinstance(weight, CompressedWeight) and same_bits(weight, plain)
    assert same_bits(other, before)


def test_it_refuses_what_it_cannot_hold(pair):
    with pytest.raises(RuntimeError, match="cannot reshape a compressed weight"):
        pair[0].t_()
    with pytest.raises(ValueError, match="is a matrix in the dense codec"):
        CompressedWeight.of(torch.ones(3), Usage())


def test_a_hans_stream_is_coded_again(pair):
    assert same_bits(CompressedWeight.of(hans_npu.compress(pair[1], "hans"), Usage()), pair[1])


def test_an_entry_of_a_state_dict_is_saved_as_an_ordinary_tensor(pair):
    weight, plain = pair
    entry, file = weight.detach(), io.BytesIO()
    torch.save(entry, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert type(loaded) is torch.Tensor and same_bits(loaded, plain)

    weight.mul_(2)
    assert same_bits(safetensors.torch.load(safetensors.torch.save({"w": entry}))["w"], plain * 2)
    decoded = weakref.ref(entry._kept)
    del entry
    assert decoded() is None


def test_a_weight_that_requires_grad_trains(pair):
    for weight in pair:
        functional.linear(torch.ones(2, 200).bfloat16(), weight.requires_grad_()).sum().backward()
        torch.optim.SGD([weight], lr=0.5).step()
    assert isinstance(pair[0], CompressedWeight) and same_bits(*pair)
