"""Safetensors files and model folders for the tests, written without hans_npu."""

import json
import os
import struct
import traceback

import safetensors.torch
import torch

from dense_cases import bytes_of, make


def tensors():
    return {
        "embed.weight": make("weights", (40, 96), torch.bfloat16),
        "norm.bias": make("weights", (96,), torch.float32),
        "ids": torch.arange(50).view(1, 50),
        "scalar": torch.tensor(2.5, dtype=torch.float16),
        "empty": torch.empty(0, 7),
        "模型.权重": make("mask", (9, 9), torch.bool),
    }


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, x in expected.items():
        assert (got[name].dtype, got[name].shape) == (x.dtype, x.shape), name
        assert bytes_of(got[name]) == bytes_of(x), name


def raw_file(header, data=b""):
    text = header if isinstance(header, str) else json.dumps(header)
    return struct.pack("<Q", len(text.encode())) + text.encode() + data


def field(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def model_folder(folder):
    (folder / "pooling").mkdir(parents=True)
    (folder / "empty").mkdir()
    weight_map = {}
    for number, names in enumerate((list(tensors())[:2], list(tensors())[2:]), 1):
        shard = f"model-{number}-of-2.safetensors"
        some = {name: tensors()[name] for name in names}
        safetensors.torch.save_file(some, folder / shard, {"format": "pt"})
        weight_map |= dict.fromkeys(names, shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    (folder / "config.json").write_bytes('\ufeff{ "name":"é" ,\r\n\t"eps": 1E-5}'.encode())
    (folder / "tokenizer.model").write_bytes(bytes(range(256)))
    (folder / "pooling" / "config.json").write_text('{"mode": "mean"}')
    return folder


def contents(folder):
    """Every name under a folder, hidden ones too, with its bytes."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def exit_code_of(call):
    """In a process of its own. A fork saves importing torch again."""
    if (child := os.fork()) == 0:
        code = 99
        try:
            torch.set_num_threads(1)
            code = call() or 0
        except SystemExit as stop:
            code = stop.code
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def flip(path, at, bit=0):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)
