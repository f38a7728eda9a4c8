"""Every way that a compressed weight leaves torch or the process."""

import copy
import ctypes
import gc
import pickle
import pickletools
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import hans_npu
from hans_npu._layers import loans
from hans_npu.weight import CompressedWeight
from serving_cases import same_bits, same_state
from torchrun import torchrun

SAMPLES = Path(__file__).parents[1] / "samples"
X = torch.linspace(-1, 1, 128)[None]


@pytest.fixture
def layers():
    torch.manual_seed(0)
    plain = nn.Linear(128, 96, bias=False).requires_grad_(False)
    layer = copy.deepcopy(plain)
    hans_npu.compress_model(layer, exact=True)
    layer(X)
    return layer, plain


def assert_alike(layer, plain):
    assert same_bits(layer(X), plain(X)) and same_bits(layer.weight, plain.weight)
    assert same_bits(hans_npu.decompress(layer.weight.stored), plain.weight)


def is_lent(layer):
    return loans.is_lent(layer.weight.stored)


def as_array(pointer):
    return np.ctypeslib.as_array(ctypes.cast(pointer, ctypes.POINTER(ctypes.c_float)), (128,))


SHARING = {
    "numpy": lambda m: m.weight[3].numpy(),
    "asarray": lambda m: np.asarray(m.weight)[3],
    "dlpack": lambda m: np.from_dlpack(m.weight.data[3]),
    "dlpack to torch": lambda m: torch.from_dlpack(m.weight)[3],
    "storage": lambda m: torch.empty(0).set_(m.weight.untyped_storage(), 3 * 128, (128,)),
    "entry's storage": lambda m: torch.empty(0).set_(
        m.state_dict()["weight"].untyped_storage(), 3 * 128, (128,)
    ),
}


@pytest.mark.parametrize("way", SHARING)
def test_memory_that_left_is_shared_both_ways_until_it_is_dropped(layers, way):
    if way == "dlpack" and not np.from_dlpack(torch.zeros(1)).flags.writeable:
        pytest.skip("this NumPy cannot write through DLPack, even to a plain tensor")
    rows = [SHARING[way](each) for each in layers]
    for each, row in zip(layers, rows, strict=True):
        each.weight.mul_(2)
        row[:5] = 7
    assert rows[0].tolist() == rows[1].tolist()
    assert_alike(*layers)
    rows[0][5] = rows[1][5] = 8
    del rows, row
    assert not is_lent(layers[0])
    assert_alike(*layers)


@pytest.mark.parametrize(
    "pointer",
    [
        lambda m: m.weight.data_ptr(),
        lambda m: m.weight.data[2].data_ptr(),
        lambda m: m.weight.detach().data_ptr() + 8,
        lambda m: m.weight.untyped_storage().data_ptr(),
        lambda m: m.weight.data.untyped_storage().data_ptr(),
    ],
)
def test_a_pointer_that_is_followed_stays_good_and_warns(layers, pointer):
    with pytest.warns(UserWarning, match="plain copy of it now stays"):
        ours, theirs = (as_array(pointer(each)) for each in layers)
    gc.collect()
    assert (ours == theirs).all()
    ours[:9] = theirs[:9] = 3
    assert_alike(*layers)
    hans_npu.compress_model(layers[0], exact=True)
    assert not is_lent(layers[0])
    assert_alike(*layers)


def test_comparing_pointers_decodes_nothing(layers):
    weight = layers[0].weight
    assert weight.data_ptr() == weight.t().data_ptr() != weight[1].data_ptr() != 0
    assert len({weight.data_ptr(), weight.data.data_ptr(), copy.deepcopy(weight).data_ptr()}) == 2
    assert weight.data_ptr() % 16 == 0 and weight[0, 1:].data_ptr() % 16 == 4
    assert not is_lent(layers[0])


@pytest.mark.filterwarnings("ignore:a pointer into")
@pytest.mark.parametrize(
    "state", [nn.Module.state_dict, lambda m: dict(m.named_parameters())], ids=["state", "named"]
)
def test_safetensors_writes_the_values(layers, state):
    saved = safetensors.torch.load(safetensors.torch.save(state(layers[0])))
    assert same_state(saved, layers[1].state_dict())
    assert is_lent(layers[0]) == (state is not nn.Module.state_dict)


def test_an_entry_holds_its_copy_for_as_long_as_it_lives(layers):
    entries = [each.state_dict()["weight"] for each in layers]
    for entry in entries:
        as_array(entry[1].data_ptr())[:] = 5
    assert_alike(*layers)
    del entries, entry
    assert not is_lent(layers[0])


def test_its_storage_reads_and_writes(layers):
    ours, theirs = (each.weight.untyped_storage().clone().tolist() for each in layers)
    assert ours == theirs
    for each in layers:
        each.weight.untyped_storage()[8:16].fill_(1)
    assert not is_lent(layers[0])
    assert_alike(*layers)


NATIVE = {
    "to_dlpack": torch.utils.dlpack.to_dlpack,
    "resize": lambda w: w.untyped_storage().resize_(0),
    "as another's memory": lambda w: torch.empty(0).set_(w),
    "as another's data": lambda w: setattr(torch.empty(0), "data", w),
    "the base's pointer": torch._C.TensorBase.data_ptr,
    "the base's array": torch.Tensor.numpy,
}


@pytest.mark.parametrize("way", NATIVE)
def test_native_code_that_reaches_for_a_parameters_memory_is_refused(layers, way):
    with pytest.raises((RuntimeError, TypeError, BufferError)):
        NATIVE[way](layers[0].weight)
    assert_alike(*layers)


def test_a_weight_that_other_processes_hold_refuses_writes(layers):
    layer, plain = layers
    sent = pickle.loads(ForkingPickler.dumps(layer))
    for each in (layer, sent):
        with pytest.raises(RuntimeError, match="other processes would not see"):
            each.weight.zero_()
        assert_alike(each, plain)
    assert not copy.deepcopy(layer).weight.zero_().any()


def test_a_shallow_copy_shares_and_a_value_formats(layers):
    for each in layers:
        copy.copy(each.weight.data)[2].zero_()
    assert_alike(*layers)
    assert f"{layers[0].weight[0, 1]:.3f}" == f"{layers[1].weight[0, 1]:.3f}"


@pytest.mark.slow
def test_collectives_read_and_write_it():
    assert torchrun(2, Path(__file__).with_name("collectives.py")).count("all alike") == 2


def test_an_operator_that_writes_without_declaring_it_is_seen(layers):
    library = torch.library.Library("careless", "DEF")
    library.define("clear(Tensor x) -> ()")
    library.impl("clear", lambda x: x.numpy().fill(0), "CPU")
    for each in layers:
        torch.ops.careless.clear(each.weight[4:9])
    assert not is_lent(layers[0])
    assert_alike(*layers)


def test_a_model_pickled_by_the_first_release_runs():
    sample = torch.load(SAMPLES / "model-v1.pt", weights_only=False)
    model, plain, ids = sample["model"], sample["plain"], torch.arange(48)
    hidden = nn.functional.linear(plain["0.weight"][ids], plain["1.0.weight"], plain["1.0.bias"])
    assert same_bits(model(ids), nn.functional.linear(hidden, plain["0.weight"]))
    assert same_bits(hans_npu.decompress(sample["tensor"]), plain["0.weight"][:8])
    assert isinstance(model[0].weight, CompressedWeight) and model[2].weight is model[0].weight
    hans_npu.decompress_model(model)
    assert not model._forward_hooks and not model._forward_pre_hooks
    assert same_state(dict(model.named_parameters()), plain)


def test_a_new_pickle_holds_only_public_names(layers):
    model = nn.Sequential(layers[0])
    hans_npu.compress_model(model)
    names = {
        argument
        for code, argument, _ in pickletools.genops(pickle.dumps(model, protocol=2))
        if code.name == "GLOBAL" and argument.startswith("hans_npu")
    }
    assert names == {
        "hans_npu.compressed CompressedTensor",
        "hans_npu.model begin_step",
        "hans_npu.model end_step",
        "hans_npu.weight rebuild_parameter",
    }
