"""Tiny generated models for the serving tests."""

import torch
import transformers

VOCABULARY = 256
_DECODER = dict(
    vocab_size=VOCABULARY,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    eos_token_id=None,
    pad_token_id=0,
)
_CONFIGS = {
    "llama": dict(_DECODER, tie_word_embeddings=True),
    "gpt2": dict(
        vocab_size=VOCABULARY, n_embd=64, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=None
    ),
    # Its experts are merged as they load.
    "mixtral": dict(_DECODER, num_local_experts=4),
    # A subclass of Embedding, and a sliding window in its first layer.
    "gemma3_text": dict(
        _DECODER,
        head_dim=16,
        sliding_window=12,
        layer_types=["sliding_attention", "full_attention"],
    ),
    # Multi-head latent attention: keys and values differ in shape.
    "deepseek_v3": dict(
        _DECODER,
        num_key_value_heads=4,
        first_k_dense_replace=2,
        q_lora_rank=32,
        kv_lora_rank=32,
        qk_rope_head_dim=8,
        qk_nope_head_dim=16,
        v_head_dim=16,
    ),
}
KINDS = list(_CONFIGS)
SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"


def tiny(kind="llama", dtype=torch.bfloat16, seed=0):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.1, **_CONFIGS[kind])
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def tokens(batch=2, length=9, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(1, VOCABULARY, (batch, length), generator=generator)


def tiny_on(backend):
    """GPT-2 with eager attention needs only operators that the stand-in for CANN has too."""
    model = tiny("gpt2")
    model.set_attn_implementation("eager")
    return model.to(backend.device)


@torch.no_grad()
def logits(model, ids=None, **options):
    return model((tokens() if ids is None else ids).to(model.device), **options).logits


def same_bits(a, b):
    a, b = (x.detach().clone().cpu().contiguous() for x in (a, b))
    return (a.dtype, a.shape) == (b.dtype, b.shape) and torch.equal(
        a.flatten().view(torch.uint8), b.flatten().view(torch.uint8)
    )


def same_state(a, b):
    return a.keys() == b.keys() and all(same_bits(a[name], b[name]) for name in a)


def assert_near(actual, expected):
    """As near as sums in another order come, through a few layers."""
    tolerance = max(16 * torch.finfo(expected.dtype).eps, 1e-4) * expected.abs().max().item()
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def count_read_backs(monkeypatch):
    """A list that grows at each `item` or `tolist`, which would wait for a device."""
    calls = []
    for name in ("item", "tolist", "__int__"):
        original = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda x, f=original: calls.append(x) or f(x))
    return calls
