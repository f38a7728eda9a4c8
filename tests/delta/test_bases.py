"""`base=` and `out=`: what they take, and that a refusal writes nothing."""

import pickle

import pytest
import torch

import hans_npu
from delta_cases import HEADER_BYTES, changed, pair, resealed
from dense_cases import bytes_of, make
from hans_npu import CompressedTensor, CorruptDataError, WrongBaseError, compress, decompress

SHAPE = (40, 96)


@pytest.fixture(autouse=True)
def _active(backend):
    with backend.active():
        yield


@pytest.fixture
def versions(backend):
    first = make("weights", SHAPE, torch.bfloat16)
    second = changed(first, "few")
    return [x.to(backend.device) for x in (first, second, changed(second, "few", seed=2))]


def same(a, b):
    return a.shape == b.shape and bytes_of(a.detach()) == bytes_of(b.detach())


def like(delta, payload):
    return CompressedTensor(payload.to(delta.device), delta.shape, delta.dtype, "delta")


@pytest.mark.parametrize("change", ["few", "tuned", "zeroed"])
def test_a_delta_applies_once_and_only_to_its_base(backend, change):
    new, old = (x.to(backend.device) for x in pair(change, SHAPE, torch.bfloat16))
    delta, held = compress(new, base=old), torch.nn.Parameter(old.clone())
    version = held._version
    assert decompress(delta, base=held, out=held) is held
    assert same(held, new) and held._version > version
    for wrong in (held, changed(old.cpu(), "one").to(backend.device), -old):
        before = wrong.clone()
        with pytest.raises(WrongBaseError, match="does not have the values"):
            decompress(delta, base=wrong, out=wrong)
        assert same(wrong, before)


def test_deltas_apply_only_in_order(versions):
    first, second = compress(versions[1:], base=versions[:2])
    held = versions[0].clone()
    with pytest.raises(WrongBaseError):
        decompress(second, base=held, out=held)
    for delta in (first, second):
        decompress(delta, base=held, out=held)
    assert same(held, versions[2])


def test_one_wrong_base_leaves_the_whole_list_unwritten(versions):
    old, new, other = versions
    deltas = compress([new, new, new], base=[None, old, old])
    assert [delta.codec for delta in deltas] == ["dense", "delta", "delta"]
    held = [old.clone(), old.clone(), other.clone()]
    with pytest.raises(WrongBaseError, match=r"base\[2\]") as raised:
        decompress(deltas, base=held, out=held)
    assert raised.value.index == pickle.loads(pickle.dumps(raised.value)).index == 2
    assert all(map(same, held, [old, old, other]))
    held[2] = old.clone()
    assert all(same(x, new) for x in decompress(deltas, base=held, out=held))


@pytest.mark.parametrize("change", ["few", "zeroed"])
def test_any_damage_is_found_before_anything_is_written(backend, change):
    new, old = (x.to(backend.device) for x in pair(change, (600,), torch.bfloat16))
    delta, held = compress(new, base=old), old.clone()
    payload = delta.payload.cpu()
    damaged = [payload[:-1], payload[:9], payload[:0], torch.cat([payload, payload[:1] * 0])]
    for at in range(len(payload)):
        for bit in [at % 8] if backend.runs_kernels else range(8):
            damaged.append(payload.clone())
            damaged[-1][at] ^= 1 << bit
    for wrong in damaged:
        with pytest.raises(CorruptDataError):
            decompress(like(delta, wrong), base=held, out=held)
    assert same(held, old)


@pytest.mark.parametrize("change", ["wild", "tuned"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64], ids=str)
def test_forged_blocks_stay_inside_the_tensor(backend, dtype, change):
    new, old = pair(change, (600,), dtype)
    delta = compress(new.to(backend.device), base=old.to(backend.device))
    for seed, kept in enumerate([0, 1, 3, 5, 40]):
        forged = delta.payload.cpu().clone()
        block = forged[HEADER_BYTES + 2 + kept :]
        block.copy_(make("noise", block.shape, torch.uint8, seed) * (seed % 2))
        guarded = torch.cat([old, old, old]).to(backend.device)
        decompress(like(delta, resealed(forged)), base=guarded[600:1200], out=guarded[600:1200])
        assert same(guarded[:600], old) and same(guarded[1200:], old)


def test_tied_weights_are_updated_once(versions):
    old, new, other = versions
    held = old.clone()
    tied = [held, held.detach()]
    with pytest.raises(ValueError, match="overlap"):
        decompress(compress([new, other], base=[old, old]), base=tied, out=tied)
    assert same(held, old)
    decompress(compress([new, new], base=[old, old]), base=tied, out=tied)
    assert same(held, new)


def test_a_base_may_lie_under_any_output(versions):
    old, new, other = versions
    held = [old.clone(), new.clone()]
    decompress(compress([new, other], base=[old, new]), base=held, out=held[::-1])
    assert same(held[1], new) and same(held[0], other)
    both = torch.cat([old, old])
    decompress(compress(new, base=old), base=both[:40], out=both[20:60])
    assert same(both[20:60], new)


def test_any_strides(versions):
    old, new, _ = versions
    delta = compress(new.t(), base=old.t())
    assert torch.equal(delta.payload, compress(new.t().contiguous(), base=old.t()).payload)
    fused = torch.cat([old, old], dim=1)
    left, right = fused[:, :96].t(), fused[:, 96:].t()
    decompress([delta, delta], base=[left, right], out=[left, right])
    assert same(fused, torch.cat([new, new], dim=1))


def test_a_base_may_be_compressed(versions):
    old, new, _ = versions
    assert same(decompress(compress(new, base=compress(old)), base=compress(old)), new)


def test_a_compressed_weight_is_updated_in_place(backend):
    layer = torch.nn.Linear(256, 256).bfloat16()
    new = changed(layer.weight.detach(), "few").to(backend.device)
    hans_npu.compress_model(layer.to(backend.device))
    delta = compress(new, base=layer.weight)
    decompress(delta, base=layer.weight, out=layer.weight)
    assert type(layer.weight) is not torch.nn.Parameter and torch.equal(layer.weight, new)


def test_mistakes_are_named(versions):
    old, new, _ = versions
    delta = compress(new, base=old)
    for error, message, call in [
        (ValueError, "base is not given", lambda: decompress(delta)),
        (ValueError, "base is not given", lambda: compress(new, "delta")),
        (ValueError, "with base=", lambda: delta[0]),
        (ValueError, "takes no base", lambda: compress(new, "hans", base=old)),
        (WrongBaseError, r"shape \(40, 96\)", lambda: decompress(delta, base=old.t())),
        (WrongBaseError, "not torch.float16", lambda: compress(new, base=old.half())),
        (ValueError, "not on meta", lambda: compress(new, base=old.to("meta"))),
        (TypeError, "must be a list", lambda: compress([new], base=old)),
        (TypeError, "must be a tensor", lambda: compress(new, base=[old])),
        (ValueError, "needs 2 tensors", lambda: decompress([delta, delta], base=[old])),
    ]:
        with pytest.raises(error, match=message):
            call()
