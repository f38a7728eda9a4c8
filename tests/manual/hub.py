"""A private Hugging Face cache, in which tiny generated models have the manual's hub names."""

import torch

BASE, TUNED = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"
_COMMIT = "0" * 40
_CONFIG = {
    "vocab_size": 320,
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "tie_word_embeddings": True,
    "initializer_range": 0.08,
    "bos_token_id": None,
    "eos_token_id": None,
}


def fill(cache):
    from transformers import AutoModelForCausalLM, LlamaConfig

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(LlamaConfig(**_CONFIG), dtype=torch.bfloat16)
        for name in (BASE, TUNED):
            repository = cache / f"models--{name.replace('/', '--')}"
            for part in (model, _tokenizer()):
                part.save_pretrained(repository / "snapshots" / _COMMIT)
            (repository / "refs").mkdir()
            (repository / "refs" / "main").write_text(_COMMIT)
            for parameter in model.parameters():
                parameter.data += 1e-3 * torch.randn_like(parameter)
    return cache


def _tokenizer():
    """A token for each byte."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    tokens = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens += [f"<{index}>" for index in range(len(tokens), _CONFIG["vocab_size"])]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def use(cache, patch):
    """For this process, whose hub client has read the environment already, and for its children."""
    from huggingface_hub import constants

    patch.setattr(constants, "HF_HUB_CACHE", str(cache))
    patch.setattr(constants, "HF_HUB_OFFLINE", True)
    patch.setenv("HF_HUB_CACHE", str(cache))
    patch.setenv("HF_HUB_OFFLINE", "1")
