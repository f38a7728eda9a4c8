"""Generation at batch 1 under transformers, from plain, dense and flat weights."""

import copy
import functools
from typing import Any

import torch
from transformers import AutoModelForCausalLM, LlamaConfig
from transformers.utils import logging

import hans_npu
from benchmarks import models
from benchmarks.harness import at_least, print_table, race, threads
from hans_npu.integrations.transformers._releases import CACHE

PROMPT_TOKENS = 32
LEAST_OVER_PLAIN, LEAST_OVER_DENSE, LEAST_DENSE = 1.2, 1.1, 1.0
# TinyLlama's shape: 1.1 B parameters.
BILLION = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
}


def tokens_per_second(contenders: dict[str, tuple[Any, Any]], steps: int) -> dict[str, float]:
    """Of single steps in turns, each a model with its cache. The caches end as they began."""
    token = torch.tensor([[1]])
    calls = {
        name: functools.partial(model, token, **{CACHE: cache})
        for name, (model, cache) in contenders.items()
    }
    seconds = race(calls, steps)
    for _, cache in contenders.values():
        cache.crop(-(steps + 1))
    return {name: 1 / each for name, each in seconds.items()}


def generated_model() -> Any:
    """Its matrices are cut from one run of normal values, which is quicker than drawing each."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(LlamaConfig.from_dict(BILLION)).bfloat16()
    torch.manual_seed(0)
    pool = torch.empty(max(p.numel() for p in model.parameters())).normal_(0, 0.02).bfloat16()
    for p in model.to_empty(device="cpu").parameters():
        start = int(torch.randint(len(pool) - p.numel() + 1, ()))
        p.copy_(pool[start : start + p.numel()].view_as(p) if p.dim() > 1 else 1)
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config)
    return model.eval()


def compressed(plain: Any, codec: str, exact: bool = False) -> Any:
    model = copy.deepcopy(plain, {id(p): p for p in plain.parameters()})
    hans_npu.compress_model(model, exact, codec=codec)
    return model


def measure(title: str, served: dict[str, Any], ids: torch.Tensor, steps: int) -> None:
    outputs = {name: model(ids, logits_to_keep=1) for name, model in served.items()}
    expected = outputs["plain"].logits.float()
    for output in outputs.values():
        assert (output.logits - expected).norm() < 0.1 * expected.norm()
    contenders = {name: (served[name], output[CACHE]) for name, output in outputs.items()}
    rows = []
    best = hans_npu.cpu.active_path()
    for path in dict.fromkeys([best, *(p for p in hans_npu.cpu.paths() if p == "avx2")]):
        for count in (1, 2):
            with hans_npu.cpu.force_path(path), threads(count):
                plain, dense, flat = tokens_per_second(contenders, steps).values()
            over = (
                at_least(flat / plain, LEAST_OVER_PLAIN),
                at_least(flat / dense, LEAST_OVER_DENSE),
            )
            rates = (f"{rate:.1f}" for rate in (plain, dense, flat))
            rows.append([path, count, *rates, at_least(dense / plain, LEAST_DENSE), *over])
    print_table(
        f"generation: {title}, tokens a second at batch 1 after {PROMPT_TOKENS} tokens",
        [
            *("Our path", "Threads", "Plain", "Dense", "Flat"),
            *("Dense over plain", "Flat over plain", "Flat over dense"),
        ],
        rows,
    )


def compare(title: str, plain: Any, ids: torch.Tensor, steps: int) -> None:
    served = {"plain": plain} | {codec: compressed(plain, codec) for codec in ("dense", "flat")}
    measure(title, served, ids, steps)


@torch.no_grad()
def smollm2() -> None:
    logging.disable_progress_bar()
    plain = AutoModelForCausalLM.from_pretrained(models.SMOLLM2)
    compare("SmolLM2", plain, models.prompt(models.SMOLLM2, PROMPT_TOKENS), steps=21)


@torch.no_grad()
def billion() -> None:
    ids = torch.arange(PROMPT_TOKENS)[None]
    compare("a generated Llama of 1.1 B parameters", generated_model(), ids, steps=7)


def run() -> None:
    smollm2()
    billion()
