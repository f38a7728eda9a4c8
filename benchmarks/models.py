"""The real tensors that the suites measure."""

import functools

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"


def weights_file(model: str) -> str:
    return hf_hub_download(model, "model.safetensors")


def weights(model: str) -> dict[str, torch.Tensor]:
    return load_file(weights_file(model))


@functools.cache
def as_one_tensor(model: str) -> torch.Tensor:
    return torch.cat([tensor.flatten() for tensor in weights(model).values()])
