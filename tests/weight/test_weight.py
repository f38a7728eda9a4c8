import contextlib
import copy
import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import hans_npu
from hans_npu.weight import CompressedWeight, Usage
from serving_cases import assert_near, same_bits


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
    "scalars": lambda w: torch.tensor([w[0, 0], w[1, 2]]),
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
    "as integers": lambda w: w.data.view(torch.int16)[3:].zero_(),
    "as wider integers": lambda w: w.view(torch.int64)[1, 2:].bitwise_not_(),
    "through an unsafe chunk": lambda w: w.unsafe_chunk(2)[1].zero_(),
    "as running statistics": lambda w: functional.batch_norm(
        torch.ones(4, 200).bfloat16(), w[0], w[1], training=True
    ),
    "decompress": lambda w: hans_npu.decompress(hans_npu.compress(-w[4:8]), out=w[:4]),
    "a view as its data": lambda w: (setattr(w, "data", w.data[8:]), w[0].zero_()),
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
    with pytest.raises(ValueError, match="is a matrix or a stack"):
        CompressedWeight.of(torch.ones(3), Usage())


def test_a_hans_stream_is_coded_again(pair):
    assert same_bits(CompressedWeight.of(hans_npu.compress(pair[1], "hans"), Usage()), pair[1])


def test_an_entry_of_a_state_dict_is_saved_as_an_ordinary_tensor(pair):
    weight, plain = pair
    entry, file = weight.detach(), io.BytesIO()
    torch.save(entry, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert type(loaded) is torch.Tensor and same_bits(loaded, plain)


def test_a_weight_that_requires_grad_trains(pair):
    for weight in pair:
        functional.linear(torch.ones(2, 200).bfloat16(), weight.requires_grad_()).sum().backward()
        torch.optim.SGD([weight], lr=0.5).step()
    assert isinstance(pair[0], CompressedWeight) and same_bits(*pair)


def test_an_out_of_another_shape_is_refused(pair):
    with pytest.raises(RuntimeError, match="cannot reshape"):
        torch.ones(5, dtype=torch.bfloat16, out=pair[0][3])
    assert same_bits(*pair)


@pytest.fixture(params=["dense", "flat"])
def layers(request):
    torch.manual_seed(0)
    plain = nn.Linear(128, 192).bfloat16()
    layer = copy.deepcopy(plain)
    hans_npu.compress_model(layer, codec=request.param)
    return layer, plain


X = torch.linspace(-1, 1, 3 * 128).view(3, 128).bfloat16()


@pytest.mark.parametrize(
    "then",
    [
        lambda m: m,
        copy.deepcopy,
        lambda m: pickle.loads(pickle.dumps(m)),
        lambda m: hans_npu.compress_model(m) and m,
    ],
)
def test_layers_made_from_parts_of_a_weight_keep_their_own_rows(layers, then):
    parts = nn.ModuleList(nn.Linear(128, 64, bias=False) for _ in range(3))
    for part, rows in zip(parts, layers[0].weight.data.chunk(3), strict=True):
        part.weight = nn.Parameter(rows, requires_grad=False)
    parts = then(parts)
    assert_near(torch.cat([part(X) for part in parts], 1), X @ layers[1].weight.T)
    hans_npu.decompress_model(parts)
    assert same_bits(torch.cat([part.weight for part in parts]), layers[1].weight)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.load_state_dict({k: -v for k, v in m.state_dict().items()}),
        lambda m: isinstance(m.weight, CompressedWeight) and hans_npu.compress_model(m, True),
        hans_npu.decompress_model,
    ],
)
def test_it_can_be_trained_through_after_a_change_in_inference_mode(layers, change):
    inputs = X.clone().requires_grad_(), X.clone().requires_grad_()
    for each, x in zip(layers, inputs, strict=True):
        each(x)
        with torch.inference_mode():
            change(each)
        each(x).sum().backward()
    assert_near(inputs[0].grad, inputs[1].grad)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("shape", [(128,), (3, 128), (3, 1, 128)])
def test_its_product_can_be_changed_in_place_under_autograd(layers, exact, shape):
    hans_npu.compress_model(layers[0], exact, codec=layers[0].weight.stored.codec)
    inputs = [torch.ones(shape, dtype=X.dtype, requires_grad=True) for _ in layers]
    for each, x in zip(layers, inputs, strict=True):
        each(x).mul_(2).sum().backward()
    assert_near(inputs[0].grad, inputs[1].grad)


LAYOUTS = {
    "sparse": lambda m: m(X.to_sparse()),
    "sparse mm": lambda m: torch.mm(X.to_sparse(), m.weight.T),
    "nested": lambda m: torch.cat(m(torch.nested.nested_tensor([X, X[:2]])).unbind()),
    "jagged": lambda m: m(torch.nested.nested_tensor([X, X[:2]], layout=torch.jagged)).values(),
}


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_multiplies_an_input_of_any_layout(layers, layout, mode):
    with mode():
        assert_near(*map(LAYOUTS[layout], layers))


def test_threads_that_write_different_rows_lose_nothing(pair):
    def write(weight, row):
        for _ in range(10):
            weight[row].add_(1)

    for weight in pair:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, [weight] * 4, range(4)))
    assert same_bits(*pair)


TRANSFORMS = {
    "vmap": lambda m: torch.vmap(m)(X),
    "grad": lambda m: torch.func.grad(lambda x: m(x).sum())(X),
    "jacrev": lambda m: torch.func.jacrev(m)(X[0]),
    "jvp": lambda m: torch.func.jvp(m, (X,), (-X,))[1],
    "per-sample": lambda m: torch.vmap(torch.func.grad(lambda x: m(x).square().sum()))(X),
    "of the weight": lambda m: torch.func.grad(
        lambda w: torch.func.functional_call(m, {"weight": w}, X).sum()
    )(m.weight.detach()),
    "over its rows": lambda m: torch.vmap(torch.dot, (0, None))(m.weight, X[0]),
    "functionalize": lambda m: torch.func.functionalize(m)(X),
    "make_fx": lambda m: make_fx(m)(X)(-X),
    "trace": lambda m: torch.jit.trace(m, X)(-X),
    "export": lambda m: torch.export.export(m, (X,)).module()(-X),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error:a pointer into")
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_see_a_plain_layer(layers, transform):
    assert_near(*map(TRANSFORMS[transform], layers))


@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("codec", ["dense", "flat"])
def test_equal_blocks_share_one_graph(codec, compiler):
    torch.compiler.reset()
    torch.manual_seed(0)

    class Block(nn.Linear):
        def forward(self, x):
            return super().forward(x).tanh()

    plain = nn.ModuleList(Block(128, 128).bfloat16() for _ in range(12))
    for number, block in enumerate(plain):
        block.weight.data[0, :number] = 1e-20
    blocks, counter = copy.deepcopy(plain), CompileCounterWithBackend(compiler)
    hans_npu.compress_model(blocks, codec=codec)
    assert len({block.weight.stored.nbytes for block in blocks}) > 1
    for block, twin in zip(blocks, plain, strict=True):
        block.compile(backend=counter, fullgraph=True)
        assert_near(block(X), twin(X))
    assert counter.frame_count == 1


def test_a_write_inside_a_compiled_function_is_refused(layers):
    torch.compiler.reset()
    with pytest.raises(Exception, match="cannot be written in a compiled"):
        torch.compile(lambda w: w.neg_(), backend="aot_eager", fullgraph=True)(layers[0].weight)
    assert same_bits(layers[0].weight, layers[1].weight)


@torch.no_grad()
def test_an_eager_call_crosses_few_frames_of_python(layers):
    def frames(layer):
        calls = []
        layer(X)
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
        layer(X)
        sys.setprofile(None)
        return calls

    assert len(frames(layers[0])) - len(frames(layers[1])) <= 20
