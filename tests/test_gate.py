"""The gate between tensors and native code, with every kind of tensor that has no plain memory."""

import ast
from pathlib import Path

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import hans_npu
from codec_cases import CODECS
from hans_npu._runtime.memory import packed, span
from hans_npu._runtime.ties import identity

SOURCE = Path(hans_npu.__file__).parents[1]
GATE = "hans_npu/_runtime/memory.py"
SHAPE = (64, 96)


def values():
    return torch.randn(SHAPE, generator=torch.Generator().manual_seed(0)).bfloat16()


def test_only_the_gate_takes_a_tensors_pointer():
    takers = {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr.endswith("data_ptr")
        if node.attr != "_set_throw_on_mutable_data_ptr"  # It denies one.
    }
    assert takers == {GATE, "hans_npu/_layers/weight.py"}


@pytest.fixture(scope="module")
def mesh():
    from torch.distributed.device_mesh import init_device_mesh

    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    torch.distributed.destroy_process_group()


def freed(x):
    x.untyped_storage().resize_(16)
    return x


WITHOUT_MEMORY = {
    "wrapper": (lambda x: TwoTensor(x, x), "is a TwoTensor"),
    "fake": (lambda x: FakeTensorMode().from_tensor(x), "is a FakeTensor"),
    "functional": (torch._to_functional_tensor, "no memory of its own"),
    "zeros": (lambda x: torch._efficientzerotensor(SHAPE, dtype=x.dtype), "no memory of its own"),
    "sparse": (torch.Tensor.to_sparse, "sparse or nested"),
    "meta": (lambda x: x.to("meta"), "meta"),
    "freed": (freed, "bytes of storage"),
}
USES = {
    "span": lambda x, _: span(x),
    "packed": lambda x, _: packed(x),
    "fit_table": lambda x, _: hans_npu.dense.fit_table(x),
    "save_file": lambda x, folder: hans_npu.save_file({"x": x}, folder / "x"),
}
for name in CODECS:
    USES[f"compress {name}"] = lambda x, _, codec=name: hans_npu.compress(x, codec)
    USES[f"decompress {name}"] = lambda x, _, codec=name: hans_npu.decompress(
        hans_npu.compress(values(), codec), out=x
    )
USES["delta's base"] = lambda x, _: hans_npu.compress(values(), base=x)
USES["delta in place"] = lambda x, _: hans_npu.decompress(
    hans_npu.compress(-values(), base=values()), base=x, out=x
)


def assert_refused_everywhere(x, message, folder):
    for use in USES.values():
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            use(x, folder)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("kind", WITHOUT_MEMORY)
def test_a_tensor_without_memory_is_refused(kind, tmp_path):
    make, message = WITHOUT_MEMORY[kind]
    assert_refused_everywhere(make(values()), message, tmp_path)


def test_a_dtensor_is_refused_with_advice(mesh, tmp_path):
    from torch.distributed.tensor import Shard, distribute_tensor

    x = distribute_tensor(values(), mesh, [Shard(0)])
    assert_refused_everywhere(x, r"is a DTensor.*full_tensor\(\)", tmp_path)


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.grad, torch.func.functionalize])
def test_a_tensor_inside_a_transform_is_refused(transform):
    with pytest.raises(TypeError, match="outside the transform"):
        transform(hans_npu.compress)(values())


@pytest.mark.parametrize(
    ("lazy", "dtype", "codec"),
    [(torch.conj, torch.complex64, "dense")]
    + [(torch._neg_view, torch.bfloat16, codec) for codec in CODECS],
)
def test_a_lazy_view_is_resolved_or_refused(lazy, dtype, codec):
    x = torch.randn(SHAPE, dtype=dtype)
    with pytest.raises(ValueError, match="lazy view"):
        span(lazy(x))
    assert torch.equal(hans_npu.decompress(hans_npu.compress(lazy(x), codec)), lazy(x))
    assert torch.equal(
        hans_npu.decompress(hans_npu.compress(x, codec), lazy(torch.empty_like(x))), x
    )


def test_a_subclass_with_memory_is_read_from_that_memory():
    class Liar(torch.Tensor):
        def data_ptr(self):
            return 64

    x = values()
    assert span(x.as_subclass(Liar)) == span(x)
    assert torch.equal(hans_npu.decompress(hans_npu.compress(x.as_subclass(Liar))), x)


def test_a_compressed_weight_is_unwrapped(tmp_path):
    layer = torch.nn.Linear(384, 640).bfloat16()
    expected = layer.weight.detach().clone()
    hans_npu.compress_model(layer)
    with pytest.raises(TypeError, match="is a CompressedWeight"):
        span(layer.weight)
    assert torch.equal(hans_npu.decompress(hans_npu.compress(layer.weight)), expected)
    hans_npu.save_file(dict(layer.named_parameters()), tmp_path / "file")
    assert torch.equal(hans_npu.load_file(tmp_path / "file")["weight"], expected)
    assert hans_npu.decompress(hans_npu.compress(-expected), out=layer.weight) is layer.weight
    assert torch.equal(layer.weight, -expected)


def test_tensors_are_tied_only_if_they_show_the_same_memory():
    x = values()
    assert identity(x) == identity(torch.nn.Parameter(x))
    others = x, x.t(), x[1:], x.clone(), torch._neg_view(x), x.to("meta"), x.to("meta")
    assert len(set(map(identity, others))) == len(others)
