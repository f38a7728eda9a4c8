"""A folder that is quantized already: compression changes how bytes are stored, nothing else."""

import json

import pytest
import safetensors.torch
import torch

import hans_npu
from checkpoint_cases import assert_same, contents
from dense_cases import make
from hans_npu.files import (
    UnsupportedFileError,
    compress_path,
    config,
    decompress_path,
    original_config,
)

INT8 = {"num_bits": 8, "type": "int", "strategy": "channel", "symmetric": True}
TENSORS = {"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": INT8}}}
FP8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}
# Each kind's config, the name of its weights, and their dtype.
KINDS = {
    "modelslim": ({"quantize": "w8a8"}, "quant_model_weights-00001-of-00001", torch.int8),
    "compressed-tensors": ({"quantization_config": TENSORS}, "model", torch.int8),
    "its older key": ({"compression_config": TENSORS}, "model", torch.int32),
    "fp8": ({"quantization_config": FP8}, "model", torch.float8_e4m3fn),
    "nested": ({"text_config": {"quantization_config": FP8}}, "model", torch.float8_e4m3fn),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_quantized_folder_keeps_its_own_config(tmp_path, kind):
    fields, stem, dtype = KINDS[kind]
    fields = {"model_type": "qwen3", **fields}
    weights = {"w.weight": make("weights", (64, 64), dtype), "w.weight_scale": torch.ones(64, 1)}
    (model := tmp_path / "model").mkdir()
    safetensors.torch.save_file(weights, model / f"{stem}.safetensors")
    (model / "config.json").write_text(json.dumps(fields, indent=2))
    (model / "quant_model_description.json").write_text('{"w.weight": "W8A8_DYNAMIC"}')
    index = {"weight_map": dict.fromkeys(weights, f"{stem}.safetensors")}
    (model / "quant_model_weights.safetensors.index.json").write_text(json.dumps(index))

    small = compress_path(model, tmp_path / "small").output
    marked = json.loads((small / "config.json").read_text())
    assert config.is_compressed(marked) and not config.is_compressed(fields)
    for given in (small, str(small / "config.json"), marked, model, fields):
        assert original_config(given) == fields
    assert config.is_compressed(marked)
    changed = {name for name, data in contents(model).items() if contents(small)[name] != data}
    assert changed == {"config.json", f"{stem}.safetensors"}
    assert_same(hans_npu.load_file(small / f"{stem}.safetensors"), weights)
    decompress_path(small, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(model)


def test_a_config_that_no_engine_can_load_is_refused():
    with pytest.raises(UnsupportedFileError, match="difference from 'org/base'"):
        original_config(json.loads(config.marked("{}", base="org/base")))
    with pytest.raises(UnsupportedFileError, match="newer hans_npu"):
        original_config({"quantization_config": {"quant_method": "hans_npu", "version": 9}})


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '\ufeff{ "a" :[1 ,{"b":"},"}] ,\r\n"a":1E5, "é\\"":NaN}',
        '{"quantization_config": null, "x": -Infinity}',
        json.dumps({"quantization_config": FP8, "z": [[], {}]}, indent=2),
        '{"deep":' + "[" * 500 + "0," * 5000 + "0" + "]" * 500 + "}",
    ],
    ids=range(5),
)
def test_marking_keeps_every_value_and_adds_little(text):
    fields = json.loads(text.removeprefix("\ufeff"))
    expected = json.dumps({k: v for k, v in fields.items() if v is not None}, sort_keys=True)
    marked = config.marked(text)
    assert len(marked) < len(text) + 150 and config.marked(marked).count("hans_npu") == 1
    assert json.dumps(json.loads(config.unmarked(marked)), sort_keys=True) == expected
