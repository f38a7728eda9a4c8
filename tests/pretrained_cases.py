"""Folders for the tests of `from_pretrained` and `save_pretrained`."""

import json

import safetensors.torch
import torch

from hans_npu.files import compress_path
from hans_npu.weight import CompressedWeight
from serving_cases import tiny


def folders_of(model, tmp_path, codec="dense", **options):
    model.save_pretrained(tmp_path / "plain", **options)
    compress_path(tmp_path / "plain", tmp_path / "small", codec=codec)
    return tmp_path / "plain", tmp_path / "small"


def folders(tmp_path, kind="llama", dtype=torch.bfloat16, **options):
    return folders_of(tiny(kind, dtype), tmp_path, **options)


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))


def compressed_names(model):
    return [name for name, p in model.named_parameters() if isinstance(p, CompressedWeight)]


def tensors_in(folder):
    files = map(safetensors.torch.load_file, folder.glob("*.safetensors"))
    return {name: x for file in files for name, x in file.items()}
