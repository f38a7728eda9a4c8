"""Whatever is done with a compressed folder must come out as it does with the plain one."""

import copy
import json
import pickle
import warnings

import pytest
import safetensors.torch
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM

import hans_npu
from hans_npu.files import (
    UnsupportedFileError,
    compress_path,
    decompress_path,
    original_config,
    verify_path,
)
from hans_npu.files.config import GUARD
from hans_npu.integrations.transformers import HansConfig, _releases
from pretrained_cases import compressed_names, edit_config, folders, folders_of, tensors_in
from serving_cases import logits, same_bits, same_state, tiny, tokens

load = AutoModelForCausalLM.from_pretrained
TOWER = dict(hidden_size=64, intermediate_size=128, num_hidden_layers=1, num_attention_heads=2)


def restored(folder):
    verify_path(folder)
    return decompress_path(folder, folder.with_name("restored")).output


@pytest.mark.parametrize("shard_size", ["1GB", "60KB"])
def test_mixed_dtypes_are_saved_as_they_were(shard_size, tmp_path):
    moe = dict(first_k_dense_replace=1, n_routed_experts=4, moe_intermediate_size=64)
    fields = tiny("deepseek_v3").config.to_dict() | moe | dict(n_group=1, topk_group=1)
    fields.pop("mlp_layer_types", None)
    config = transformers.DeepseekV3Config(**fields)
    source, small = folders_of(AutoModelForCausalLM.from_config(config).bfloat16(), tmp_path)
    load(source).save_pretrained(tmp_path / "expected")
    load(small).save_pretrained(tmp_path / "saved", max_shard_size=shard_size)
    expected = tensors_in(tmp_path / "expected")
    assert {x.dtype for x in expected.values()} == {torch.bfloat16, torch.float32}
    assert same_state(tensors_in(restored(tmp_path / "saved")), expected)


@pytest.mark.parametrize("dtype", [None, torch.float16, torch.bfloat16])
def test_weights_that_a_model_keeps_in_fp32_are_not_rounded(dtype, tmp_path):
    config = transformers.T5Config(vocab_size=64, d_model=64, d_ff=128, num_layers=1, num_heads=1)
    kind = transformers.T5ForConditionalGeneration
    kind(config).save_pretrained(tmp_path / "fp32")
    source, small = folders_of(kind.from_pretrained(tmp_path / "fp32", dtype="float16"), tmp_path)
    for folder in (source, small):
        edit_config(folder, lambda config: config.pop("dtype"))
    plain, model = (kind.from_pretrained(folder, dtype=dtype) for folder in (source, small))
    assert same_state(model.state_dict(), plain.state_dict())
    assert any(name.endswith("wo.weight") for name in compressed_names(model))


@pytest.mark.parametrize("part", ["CLIPModel", "CLIPVisionModel", "CLIPTextModel"])
def test_a_part_of_a_model_loads_alone(part, tmp_path):
    config = transformers.CLIPConfig(
        text_config=dict(TOWER, vocab_size=64, bos_token_id=0, eos_token_id=1),
        vision_config=dict(TOWER, image_size=8, patch_size=4),
    )
    source, small = folders_of(transformers.CLIPModel(config).bfloat16(), tmp_path)
    assert original_config(small) == original_config(source)
    kind = getattr(transformers, part)
    assert kind.config_class.from_pretrained(small).transformers_weights == GUARD
    expected, model = kind.from_pretrained(source).state_dict(), kind.from_pretrained(small)
    assert compressed_names(model) and same_state(model.state_dict(), expected)
    model.save_pretrained(tmp_path / "saved")
    assert same_state(kind.from_pretrained(tmp_path / "saved").state_dict(), expected)
    assert "hans_npu" not in (restored(tmp_path / "saved") / "config.json").read_text()


def test_a_mismatched_size_is_refused_or_made_anew(tmp_path):
    source, small = folders(tmp_path)
    with pytest.raises(RuntimeError, match="mismatch"):
        load(small, vocab_size=300)
    options = dict(vocab_size=300, ignore_mismatched_sizes=True, output_loading_info=True)
    (plain, expected), (model, info) = load(source, **options), load(small, **options)
    assert info == expected and model.lm_head.weight.shape == (300, 64)
    assert same_state(model.model.layers.state_dict(), plain.model.layers.state_dict())


def test_trainer_evaluates_and_says_what_will_not_train(tmp_path):
    source, small = folders(tmp_path)
    data = [{"input_ids": row, "labels": row} for row in tokens()]
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[], max_steps=1)
    plain, trainer = (
        transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data)
        for model in (load(source), load(small, quantization_config=HansConfig(exact=True)))
    )
    assert trainer.evaluate()["eval_loss"] == plain.evaluate()["eval_loss"]
    with pytest.warns(UserWarning, match="compressed weights are frozen"):
        trainer.train()
    assert same_state(load(tmp_path / "checkpoint-1").state_dict(), trainer.model.state_dict())


@pytest.mark.parametrize("kind", ["llama", "mixtral"])
@pytest.mark.parametrize("original_format", [True, False])
def test_a_given_state_dict_is_what_is_saved(kind, original_format, tmp_path):
    source, small = folders(tmp_path, kind)
    state = dict(list(tiny(kind, seed=1).state_dict().items())[:-2])
    for folder, to in ((source, "expected"), (small, "saved")):
        options = dict(state_dict=dict(state), save_original_format=original_format)
        load(folder).save_pretrained(tmp_path / to, **options)
    assert same_state(tensors_in(restored(tmp_path / "saved")), tensors_in(tmp_path / "expected"))
    assert original_config(tmp_path / "saved") == original_config(tmp_path / "expected")
    assert GUARD in (tmp_path / "saved" / "config.json").read_text()


def test_a_config_that_says_compressed_is_never_saved_beside_plain_files(tmp_path):
    _, small = folders(tmp_path)
    models = load(small).model, AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(small))
    for model in models:
        model.save_pretrained(small)
        verify_path(small)
        with hans_npu.safe_open(small / "model.safetensors") as file:
            assert file.is_compressed


def test_decompress_model_leaves_no_mark(tmp_path):
    source, small = folders(tmp_path, "mixtral")
    model, plain = load(small), load(source)
    hans_npu.decompress_model(model)
    assert vars(model).keys() == vars(plain).keys()
    assert vars(model.config).keys() == vars(plain.config).keys()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.train()
    model.save_pretrained(tmp_path / "saved")
    assert same_state(tensors_in(tmp_path / "saved"), tensors_in(source))


def test_casts_copies_and_the_footprint(tmp_path):
    source, small = folders(tmp_path)
    plain, model = load(source), load(small)
    assert 0.66 < model.get_memory_footprint() / plain.get_memory_footprint() < 0.68
    pickle.dumps([model.hf_quantizer, model.config, model._weight_conversions])
    copy.deepcopy(model).save_pretrained(tmp_path / "saved")
    assert same_state(tensors_in(restored(tmp_path / "saved")), tensors_in(source))
    assert same_state(model.float().state_dict(), plain.float().state_dict())


def test_torchs_own_files_are_compressed_as_they_load(tmp_path):
    model = tiny()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    loaded = load(tmp_path, quantization_config=HansConfig())
    assert compressed_names(loaded) and same_state(loaded.state_dict(), model.state_dict())


INT8 = {"num_bits": 8, "type": "int", "strategy": "channel", "symmetric": True}
W8A8 = {"weights": INT8, "input_activations": INT8 | {"strategy": "token", "dynamic": True}}
METHODS = {
    "compressed-tensors": {
        "config_groups": {"group_0": {"targets": ["Linear"], **W8A8}},
        "format": "int-quantized",
        "quantization_status": "compressed",
        "ignore": ["lm_head"],
    },
    "fp8": {"activation_scheme": "dynamic", "weight_block_size": [32, 32]},
}


def quantized_folders(method, tmp_path):
    source = tmp_path / "plain"
    tiny().save_pretrained(source)
    state = {name: x.clone() for name, x in tensors_in(source).items()}
    for name, x in list(state.items()):
        if name.endswith("proj.weight") and method == "fp8":
            state[name] = (x * 64).to(torch.float8_e4m3fn)
            state[f"{name}_scale_inv"] = torch.rand(len(x) // 32, x.shape[1] // 32) / 64
        elif name.endswith("proj.weight"):
            state[f"{name}_scale"] = scale = x.abs().amax(1, keepdim=True) / 120
            state[name] = (x / scale).round().to(torch.int8)
    safetensors.torch.save_file(state, source / "model.safetensors", {"format": "pt"})
    if method in METHODS:
        fields = {"quant_method": method, **METHODS[method]}
        edit_config(source, lambda config: config.update(quantization_config=fields))
    return source, compress_path(source, tmp_path / "small").output


@pytest.mark.parametrize("method", METHODS)
def test_a_quantized_folder_loads_with_its_own_method(method, tmp_path):
    source, small = quantized_folders(method, tmp_path)
    try:
        plain, info = load(source, output_loading_info=True)
    except ModuleNotFoundError as error:
        pytest.skip(f"this release of transformers cannot load the plain folder: {error}")
    model = load(small)
    assert not any(info.values())
    assert type(getattr(model, "hf_quantizer", None)) is type(getattr(plain, "hf_quantizer", None))
    for name, x in plain.state_dict().items():
        assert same_bits(model.state_dict()[name], x), name
    assert json.dumps(model.config.to_dict(), default=str).count("hans_npu") == 0
    with pytest.raises(ValueError, match="without a HansConfig"):
        load(small, quantization_config=HansConfig())
    try:
        expected = logits(plain)
    except RuntimeError as error:
        pytest.skip(f"this release of transformers cannot run the plain folder: {error}")
    assert same_bits(logits(model), expected)


def test_quantized_weights_without_a_method_are_refused(tmp_path):
    with pytest.raises(UnsupportedFileError, match=r"quantized to torch\.int8.*vLLM"):
        load(quantized_folders("described in another file", tmp_path)[1])


def test_a_release_that_has_changed_what_we_wrap_is_refused(monkeypatch):
    monkeypatch.setattr(transformers.modeling_utils, "load_state_dict", lambda path: None)
    before = transformers.PreTrainedModel.train
    with pytest.raises(ImportError, match=r"has changed load_state_dict.*upgrade hans_npu"):
        _releases.wrap(train=print, load_state_dict=print)
    assert transformers.PreTrainedModel.train is before
