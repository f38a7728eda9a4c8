import copy
import inspect

import peft
import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    PreTrainedModel,
)

import hans_npu
from checkpoint_cases import flip
from hans_npu.files import UnsupportedFileError, decompress_path, verify_path
from hans_npu.integrations.transformers import HansConfig
from pretrained_cases import compressed_names, edit_config, folders, tensors_in
from serving_cases import KINDS, assert_near, logits, same_bits, same_state, tokens

load = AutoModelForCausalLM.from_pretrained


@pytest.mark.parametrize("shard_size", ["1GB", "40KB"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_loads_compressed_and_is_saved_again(kind, shard_size, tmp_path):
    source, small = folders(tmp_path, kind, max_shard_size=shard_size)
    plain, (model, info) = load(source), load(small, output_loading_info=True)
    assert not any(info.values())
    assert compressed_names(model) == hans_npu.compress_model(copy.deepcopy(plain)).compressed
    assert same_state(model.state_dict(), plain.state_dict())
    assert_near(logits(model), logits(plain))

    copy.deepcopy(model).save_pretrained(tmp_path / "saved", max_shard_size=shard_size)
    verify_path(tmp_path / "saved")
    decompress_path(tmp_path / "saved", tmp_path / "restored")
    assert same_state(tensors_in(tmp_path / "restored"), tensors_in(source))
    assert not compressed_names(load(tmp_path / "restored"))

    model = load(tmp_path / "saved")
    hans_npu.compress_model(model, exact=True)
    assert same_bits(logits(model), logits(plain))


def test_no_weight_is_decoded_while_it_loads(tmp_path, monkeypatch):
    _, small = folders(tmp_path)
    decode, sizes = hans_npu._core.dense_decode, []

    def recording(jobs, *rest):
        sizes.extend(out[1] for *_, out in jobs)
        decode(jobs, *rest)

    monkeypatch.setattr(hans_npu._core, "dense_decode", recording)
    model = load(small)
    assert set(sizes) == {model.model.norm.weight.nbytes}
    assert model.lm_head.weight is model.model.embed_tokens.weight


@pytest.mark.parametrize("kind", ["gpt2", "mixtral"])
def test_a_plain_folder_is_compressed_as_it_loads(kind, tmp_path):
    source, small = folders(tmp_path, kind)
    model = load(source, quantization_config=HansConfig())
    assert compressed_names(model) == compressed_names(load(small))
    model.save_pretrained(tmp_path / "saved")
    assert same_state(load(tmp_path / "saved").state_dict(), load(source).state_dict())


@pytest.mark.parametrize("kind", ["gpt2", "mixtral"])
@pytest.mark.parametrize(
    "options", [{"dtype": torch.float32}, {"device_map": "auto"}, {"disable_mmap": True}], ids=str
)
def test_loading_options(kind, options, tmp_path):
    known = inspect.signature(PreTrainedModel.from_pretrained).parameters
    if "disable_mmap" in options.keys() - known.keys():
        pytest.skip("this release of transformers has no such option")
    source, small = folders(tmp_path, kind)
    model = load(small, **options)
    assert compressed_names(model)
    assert not any(model.get_parameter(name).requires_grad for name in compressed_names(model))
    assert same_state(model.state_dict(), load(source, **options).state_dict())


def test_loading_onto_a_backend(backend, tmp_path):
    source, small = folders(tmp_path, "gpt2", codec="hans")
    options = {"device_map": backend.device, "attn_implementation": "eager"}
    expected, model = logits(load(source, **options), tokens(1, 3)), load(small, **options)
    assert compressed_names(model) and model.device.type == backend.device
    with backend.active():
        assert_near(logits(model, tokens(1, 3)), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_a_config_without_a_dtype_takes_that_of_the_weights(dtype, tmp_path):
    source, small = folders(tmp_path, dtype=dtype)
    edit_config(small, lambda config: config.pop("dtype"))
    model = load(small)
    assert model.config.dtype == dtype
    hans_npu.compress_model(model, exact=True)
    assert same_bits(logits(model), logits(load(source)))


def test_another_head_loads_the_same_body(tmp_path):
    source, small = folders(tmp_path)
    body = AutoModel.from_pretrained(source).state_dict()
    assert same_state(AutoModel.from_pretrained(small).state_dict(), body)
    model = AutoModelForSequenceClassification.from_pretrained(small)
    assert same_state(model.model.state_dict(), body)
    assert type(model.score.weight) is torch.nn.Parameter and model.score.weight.requires_grad


def test_saving_over_the_folder_that_was_loaded(tmp_path):
    _, small = folders(tmp_path)
    model = load(small)
    model.lm_head.weight.mul_(2)
    model.save_pretrained(small)
    assert same_state(load(small).state_dict(), model.state_dict())


def test_dequantize_gives_a_plain_model(tmp_path):
    source, small = folders(tmp_path, "mixtral")
    model = load(small).dequantize()
    assert not compressed_names(model) and all(p.requires_grad for p in model.parameters())
    model.save_pretrained(tmp_path / "saved")
    assert same_state(tensors_in(tmp_path / "saved"), tensors_in(source))


def test_an_adapter_is_saved_alone_and_loads_again(tmp_path):
    _, small = folders(tmp_path)
    model = load(small)
    model.add_adapter(peft.LoraConfig(init_lora_weights=False))
    model.save_pretrained(tmp_path / "adapter")
    assert all("lora" in name for name in tensors_in(tmp_path / "adapter"))
    again = load(small)
    again.load_adapter(tmp_path / "adapter")
    assert same_bits(logits(again), logits(model))
    assert not same_bits(logits(load(small)), logits(model))


def test_damage_names_the_file_and_the_tensor(tmp_path):
    _, small = folders(tmp_path)
    flip(small / "model.safetensors", -1000)
    with pytest.raises(hans_npu.CorruptDataError, match=r"model\.safetensors: tensor 'model\."):
        load(small)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 2, "novelty": 1}, "needs a newer hans_npu"),
        ({"original": {"quant_method": "ascend"}}, r"quantized \(ascend\) before"),
        ({"version": 2, "base": "org/base"}, "difference from 'org/base'"),
    ],
)
def test_a_folder_that_cannot_load_says_why(fields, message, tmp_path):
    _, small = folders(tmp_path)
    edit_config(small, lambda config: config["quantization_config"].update(fields))
    with pytest.raises(UnsupportedFileError, match=message):
        load(small)


def test_offloading_to_a_disk_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot be offloaded"):
        load(folders(tmp_path)[1], device_map={"model": "cpu", "lm_head": "disk"})
