"""The real tensors that the suites measure."""

import functools
from pydoc_data.topics import topics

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
def as_one_tensor(model: str, without: str | tuple[str, ...] = ()) -> torch.Tensor:
    """`without` names the endings of tensors to leave out."""
    return torch.cat(
        [x.flatten() for name, x in weights(model).items() if not name.endswith(without)]
    )


def prompt(model: str, tokens: int) -> torch.Tensor:
    """Real prose that every machine has: part of Python's language reference."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    return tokenizer(
        topics["types"], return_tensors="pt", truncation=True, max_length=tokens
    ).input_ids


def kv_cache(model: str, tokens: int) -> list[torch.Tensor]:
    from transformers import AutoModelForCausalLM

    with torch.no_grad():
        layers = AutoModelForCausalLM.from_pretrained(model)(prompt(model, tokens)).cache.layers
    return [x.contiguous() for layer in layers for x in (layer.keys, layer.values)]
