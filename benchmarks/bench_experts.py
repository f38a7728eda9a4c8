"""Generated mixtures of experts in bf16 under transformers: their size, and their speed."""

import copy
import gc
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

import hans_npu
from benchmarks.bench_generation import PROMPT_TOKENS, compressed, tokens_per_second
from benchmarks.harness import (
    at_least,
    at_most,
    in_a_new_process,
    print_table,
    settled_megabytes,
    status_megabytes,
    threads,
)
from hans_npu.integrations.transformers._releases import CACHE

MOST_SIZE, LEAST_SPEED, STEPS = {"dense": 0.69, "flat": 0.77}, 1.1, 7
_SMALL = dict(vocab_size=4096, hidden_size=512, num_attention_heads=8, num_key_value_heads=2)
SMALL = {
    "qwen3_moe": dict(_SMALL, num_experts=16, num_experts_per_tok=4, moe_intermediate_size=256),
    "mixtral": dict(_SMALL, num_local_experts=8, num_experts_per_tok=2, intermediate_size=512),
}
# With 18 layers, 1.03 B parameters, of which a token reads about a third.
LARGE = dict(
    vocab_size=32768,
    hidden_size=1024,
    num_attention_heads=16,
    num_key_value_heads=8,
    head_dim=64,
    num_experts=32,
    num_experts_per_tok=8,
    moe_intermediate_size=512,
)


def generated(family: str, layers: int, sizes: dict[str, int]) -> Any:
    """Its layers start as copies of one, in memory of their own: drawing 1 B values takes long."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, num_hidden_layers=1, **sizes)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    model.config.num_hidden_layers = layers
    for index in range(1, layers):
        layer = copy.deepcopy(model.model.layers[0], {id(model.config): model.config})
        layer.self_attn.layer_idx = index
        layer.mlp.gate.weight.normal_(std=config.initializer_range)
        model.model.layers.append(layer)
    return model


@torch.no_grad()
def resident(family: str, codec: str | None) -> tuple[float, float]:
    """How far the resident size has risen after a step, and the report's ratio."""

    def serve(layers: int) -> tuple[Any, float]:
        model = generated(family, layers, SMALL[family])
        ratio = hans_npu.compress_model(model, codec=codec).ratio if codec else 1.0
        model(torch.tensor([[1]]))
        return model, ratio

    serve(1)  # So that code is not counted as weights.
    gc.collect()
    before = settled_megabytes()
    _model, ratio = serve(8)
    # Only the plain model is spared what malloc keeps of its making.
    return (status_megabytes("VmRSS") if codec else settled_megabytes()) - before, ratio


def measure_memory() -> None:
    rows = []
    for family in SMALL:
        plain, _ = in_a_new_process(resident, family, None)
        for codec, most in MOST_SIZE.items():
            size, ratio = in_a_new_process(resident, family, codec)
            sizes = f"{plain:.1f}", f"{size:.1f}", at_most(size / plain, most)
            rows.append([family, codec, at_most(ratio, most), *sizes])
    print_table(
        "experts: the size of a small model, each in a new process",
        ["Family", "Codec", "Parameters", "Plain resident, MB", "Resident, MB", "Ratio"],
        rows,
    )


@torch.no_grad()
def measure_speed() -> None:
    served = {"plain": generated("qwen3_moe", 18, LARGE)}
    served |= {codec: compressed(served["plain"], codec) for codec in ("flat", "dense")}
    ids = torch.randint(LARGE["vocab_size"], (1, PROMPT_TOKENS))
    contenders = {name: (model, model(ids)[CACHE]) for name, model in served.items()}

    def row(count: int) -> list[object]:
        with threads(count):
            plain, flat, dense = rates = tokens_per_second(contenders, STEPS).values()
        ratios = at_least(flat / plain, LEAST_SPEED), f"{dense / plain:.2f}x"
        return [count, *(f"{rate:.1f}" for rate in rates), *ratios]

    billions = served["plain"].num_parameters() / 1e9
    print_table(
        f"experts: tokens a second at batch 1, with {billions:.2f} B parameters",
        ["Threads", "Plain", "Flat", "Dense", "Flat speed", "Dense speed"],
        map(row, (1, 2)),
    )


def run() -> None:
    measure_memory()
    measure_speed()
