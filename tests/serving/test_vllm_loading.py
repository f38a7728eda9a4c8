"""The parts of the vLLM plugin that need no engine. scripts/check-vllm runs the real one."""

import sys
import types

import pytest
import torch

from hans_npu.files import save_file
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm._paging import Pager
from hans_npu.integrations.vllm._reading import Unread, tensors_of

VALUES = torch.randn(3, 256, 128, generator=torch.Generator().manual_seed(0)).bfloat16()


def adopted(pager):
    weight = torch.nn.Parameter(torch.empty(256, 128, dtype=torch.bfloat16), requires_grad=False)
    pager.adopt(weight)
    return weight


def has_memory(*weights):
    return [weight.untyped_storage().nbytes() > 0 for weight in weights]


@pytest.mark.parametrize("codec", ["dense", "flat"])
def test_only_the_weights_that_are_being_loaded_are_plain(codec):
    with Pager(codec) as pager:
        weights = [adopted(pager) for _ in VALUES]
        assert weights[0].data.to("meta").is_meta
        assert has_memory(*weights) == [False, False, False]
        weights[0].data.copy_(VALUES[0])
        weights[1].data[:100].copy_(VALUES[1, :100])
        assert has_memory(*weights) == [False, True, False]
        weights[2].data.copy_(VALUES[2])
        assert has_memory(*weights) == [False, True, True]
        weights[1].data[100:].copy_(VALUES[1, 100:])
    for weight, values in zip(weights, VALUES, strict=True):
        assert pager.take(weight).codec == codec
        assert torch.equal(pager.take(weight)[:], values)
    assert has_memory(*weights) == [False, False, False]


def test_a_weight_that_is_touched_again_has_its_values():
    with Pager("dense") as pager:
        first, second = adopted(pager), adopted(pager)
        view = first.data[:10]
        first.data.copy_(VALUES[0])
        second.data[:200].copy_(VALUES[1, :200])
        assert has_memory(first) == [False]
        view.neg_()
    assert torch.equal(pager.take(first)[:], torch.cat([-VALUES[0, :10], VALUES[0, 10:]]))
    assert not pager.take(second)[200:].any()
    pager.restore()
    assert torch.equal(view, -VALUES[0, :10])


def test_a_weight_with_values_or_another_shape_is_left_alone():
    with Pager("dense") as pager:
        full = torch.empty(256, 128, dtype=torch.bfloat16).copy_(VALUES[0])
        pager.adopt(full)
        reshaped, unloaded = adopted(pager), adopted(pager)
        reshaped.data = reshaped.data.unsqueeze(1)
    assert [pager.take(weight) for weight in (full, reshaped, unloaded)] == [None] * 3
    pager.restore()
    assert has_memory(full, reshaped, unloaded) == [True] * 3
    assert torch.equal(full, VALUES[0])


@pytest.fixture
def unread(tmp_path):
    save_file({"w": VALUES[0], "scale": VALUES[1, :, :1].clone()}, tmp_path / "x.safetensors")
    tensors = dict(tensors_of(str(tmp_path / "x.safetensors"), lambda name: True, in_parts=True))
    assert [type(tensors[name]) for name in ("w", "scale")] == [Unread, torch.Tensor]
    return tensors["w"]


def test_a_rank_reads_only_its_rows(unread, monkeypatch):
    asked, read_rows = [], Checkpoint.read_rows
    monkeypatch.delattr(Checkpoint, "read_tensor")
    monkeypatch.setattr(
        Checkpoint, "read_rows", lambda *args: asked.append(args[2:4]) or read_rows(*args)
    )
    shard = torch.empty(64, 128, dtype=torch.bfloat16).copy_(unread.narrow(0, 128, 128)[64:].data)
    assert asked == [(192, 256)]
    assert torch.equal(shard, VALUES[0, 192:])


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x.narrow(1, 64, 64),
        lambda x: x[10:50].t(),
        lambda x: x[-7:],
        lambda x: x[::3],
        lambda x: x[5:5],
        lambda x: x[3],
        lambda x: torch.cat(x.chunk(2)[::-1]).float(),
        lambda x: (x[:8].mul_(2), x[4:12])[1],
        lambda x: (x.t()[0].zero_(), x[4:12])[1],
    ],
)
def test_any_other_use_gives_the_same_values(unread, use):
    assert torch.equal(use(unread), use(VALUES[0].clone()))


@pytest.mark.parametrize("use", [lambda x: x.numpy(), lambda x: x.t_(), lambda x: x.data_ptr()])
def test_a_use_that_would_miss_the_values_fails(unread, use):
    with pytest.raises(RuntimeError):
        use(unread)


@pytest.mark.parametrize(
    ("version", "refused"),
    [("0.22.1", True), ("0.23.0+empty", False), ("1.0.0", False), ("0.1.dev9+g1", False)],
)
def test_an_old_release_is_named(monkeypatch, version, refused):
    monkeypatch.setitem(sys.modules, "vllm", types.SimpleNamespace(__version__=version))
    assert (f"0.23 or later, and this is {version}" in (_releases.too_old() or "")) == refused
