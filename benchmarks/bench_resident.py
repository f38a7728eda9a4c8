"""What the system counts for many small payloads. Nothing is trimmed before a reading."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache, LlamaConfig

import hans_npu
from benchmarks.harness import (
    at_most,
    in_a_new_process,
    print_table,
    settled_megabytes,
    status_megabytes,
)
from hans_npu.integrations.transformers import CompressedCache
from hans_npu.integrations.transformers._releases import CACHE

LAYERS, HEADS, WIDTH, TOKENS, TOKENS_A_STEP = 20, 4, 128, 8192, 32
PROMPT_TOKENS, CHUNK_TOKENS, NEW_TOKENS = 2048, 256, 16
TENSORS, TENSOR_VALUES = 8000, 8192
MOST_CACHE, MOST_TENSORS = 0.8, 0.9
CONFIG = {
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "head_dim": WIDTH,
    "hidden_size": 64,
    "intermediate_size": 64,
    "vocab_size": 256,
    "max_position_embeddings": TOKENS,
}


def growth(work: Callable[[int], object], size: int, warm_up: int) -> tuple[float, float]:
    """How far the resident size has risen while the result is held, and how far at its peak."""
    work(warm_up)  # So that code is not counted as data.
    before = settled_megabytes()
    _held = work(size)
    return status_megabytes("VmRSS") - before, status_megabytes("VmHWM") - before


def new_cache(compressed: bool) -> Any:
    config = LlamaConfig.from_dict(dict(CONFIG))
    return CompressedCache(config) if compressed else DynamicCache(config=config)


def fill(compressed: bool, tokens: int) -> object:
    cache, shape = new_cache(compressed), (1, HEADS, TOKENS_A_STEP, WIDTH)
    for _ in range(tokens // TOKENS_A_STEP):
        for layer in range(LAYERS):
            cache.update(torch.randn(shape).bfloat16(), torch.randn(shape).bfloat16(), layer)
    return cache


@functools.cache
def model() -> Any:
    config = LlamaConfig.from_dict(dict(CONFIG))
    return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def generate(compressed: bool, tokens: int) -> object:
    cache = new_cache(compressed)
    model().generate(
        torch.randint(256, (1, tokens)),
        prefill_chunk_size=CHUNK_TOKENS,
        min_new_tokens=NEW_TOKENS,
        max_new_tokens=NEW_TOKENS,
        **{CACHE: cache},
    )
    return cache


def small_tensors(as_a_list: bool, count: int) -> object:
    if as_a_list:
        return hans_npu.compress(list(torch.randn(count, TENSOR_VALUES, dtype=torch.bfloat16)))
    return [hans_npu.compress(torch.randn(TENSOR_VALUES).bfloat16()) for _ in range(count)]


def both_ways(work: Callable[[bool, int], object], size: int) -> list[tuple[float, float]]:
    return [
        in_a_new_process(growth, functools.partial(work, way), size, CHUNK_TOKENS)
        for way in (False, True)
    ]


def measure_tensors() -> None:
    plain = TENSORS * TENSOR_VALUES * 2 / 1e6
    sizes = zip(("One by one", "As a list"), both_ways(small_tensors, TENSORS), strict=True)
    print_table(
        f"resident: {TENSORS:,} bf16 tensors of 16 KB, {plain:.0f} MB in all",
        ["Compressed", "Resident, MB", "Of the plain bytes"],
        [[name, f"{size:.0f}", at_most(size / plain, MOST_TENSORS)] for name, (size, _) in sizes],
    )


def measure_caches() -> None:
    token_megabytes = LAYERS * 2 * HEADS * WIDTH * 2 / 1e6
    header = ["Plain bytes, MB", "DynamicCache, MB", "CompressedCache, MB"]
    plain = TOKENS * token_megabytes
    (theirs, _), (ours, _) = both_ways(fill, TOKENS)
    print_table(
        f"resident: {LAYERS} layers, filled to {TOKENS:,} tokens by {TOKENS_A_STEP}",
        [*header, "Of the plain bytes"],
        [[f"{plain:.0f}", f"{theirs:.0f}", f"{ours:.0f}", at_most(ours / plain, MOST_CACHE)]],
    )
    plain = (PROMPT_TOKENS + NEW_TOKENS) * token_megabytes
    (_, theirs), (_, ours) = both_ways(generate, PROMPT_TOKENS)
    print_table(
        f"resident: the peak of generate, with {PROMPT_TOKENS:,} tokens of prompt",
        [*header, "Of DynamicCache's"],
        [[f"{plain:.0f}", f"{theirs:.0f}", f"{ours:.0f}", at_most(ours / theirs, 1)]],
    )


def run() -> None:
    measure_tensors()
    measure_caches()
