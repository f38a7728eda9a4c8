"""Tiny generated models, saved as their families' checkpoints are."""

import json

import torch
from safetensors.torch import load_file, save_file

_SHAPE = {
    "vocab_size": 500,  # vLLM pads it.
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "max_position_embeddings": 128,
    "initializer_range": 0.08,
}
FAMILIES = {
    "qwen2": {"tie_word_embeddings": True},  # Has biases.
    "gpt2": {"bos_token_id": 0, "eos_token_id": 0},  # Is stored transposed.
    "qwen3_moe": {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128},
    "mixtral": {"num_local_experts": 4},
    # Its experts are biased, and stored transposed in one tensor.
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2},
    # Latent attention, shared experts and grouped routing.
    "deepseek_v3": {
        "num_key_value_heads": 4,
        "q_lora_rank": 64,
        "first_k_dense_replace": 1,
        "n_routed_experts": 8,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 128,
        "n_group": 2,
        "topk_group": 1,
        "topk_method": "noaux_tc",
        "scoring_func": "sigmoid",
    },
}


def save_model(folder, family, seed=0, **changes):
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(seed)
    config = AutoConfig.for_model(family, **_SHAPE | FAMILIES.get(family, {}) | changes)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.1)
    model.save_pretrained(folder)
    return folder


def edit_config(folder, **changes):
    """A value of None removes the key."""
    config = json.loads((folder / "config.json").read_text()) | changes
    kept = {key: value for key, value in config.items() if changes.get(key, 0) is not None}
    (folder / "config.json").write_text(json.dumps(kept))


def save_w8a8(folder):
    """As llm-compressor writes it: a scale for each channel, and for each token at run time."""
    tensors = load_file(save_model(folder, "qwen2") / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj.weight")]:
        scale = tensors[name].float().abs().amax(1, keepdim=True) / 127
        tensors[name] = (tensors[name] / scale).round().to(torch.int8)
        tensors[name + "_scale"] = scale
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    int8 = {"num_bits": 8, "type": "int", "symmetric": True}
    group = {
        "targets": ["Linear"],
        "weights": int8 | {"strategy": "channel", "dynamic": False},
        "input_activations": int8 | {"strategy": "token", "dynamic": True},
    }
    quantization = {
        "quant_method": "compressed-tensors",
        "format": "int-quantized",
        "config_groups": {"group_0": group},
        "ignore": ["lm_head"],
    }
    edit_config(folder, quantization_config=quantization)
    return folder


def save_fp8(folder):
    """As DeepSeek's and Qwen's are: a scale for each block of 128 x 128."""
    # No biases, which the fp8 product of 0.23's CPU engine fails on.
    tensors = load_file(save_model(folder, "llama") / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj.weight")]:
        blocks = tensors[name].float().unflatten(1, (-1, 128)).unflatten(0, (-1, 128))
        scale = blocks.abs().amax((1, 3), keepdim=True) / torch.finfo(torch.float8_e4m3fn).max
        tensors[name] = (blocks / scale).to(torch.float8_e4m3fn).view(tensors[name].shape)
        tensors[name + "_scale_inv"] = scale[:, 0, :, 0].contiguous()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    quantization = {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    }
    edit_config(folder, quantization_config=quantization)
    return folder
