"""SmolLM2 in bf16 under transformers, with compressed weights and with a compressed KV cache."""

import functools
import gc
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache
from transformers.utils import logging

import hans_npu
from benchmarks import models
from benchmarks.harness import (
    at_least,
    at_most,
    print_table,
    race,
    settled_megabytes,
    status_megabytes,
    threads,
)
from hans_npu.files import compress_path
from hans_npu.integrations.transformers import CompressedCache

PROMPT_TOKENS, LONG_PROMPT_TOKENS, STEPS = 32, 2048, 31
MOST_WEIGHTS, LEAST_SPEED, MOST_KV = 0.68, 1.0, 0.70


def load(folder: Path) -> Any:
    logging.disable_progress_bar()
    return AutoModelForCausalLM.from_pretrained(folder)


def resident(folder: Path, compress: bool) -> tuple[float, float]:
    """How far the resident size has risen after loading and a step, and how far at its peak."""

    def serve(folder: Path) -> Any:
        model = load(folder)
        if compress:
            hans_npu.compress_model(model)
        with torch.no_grad():
            model(torch.tensor([[1]]))
        return model

    serve(folder.with_name(f"{folder.name}-tiny"))  # So that code is not counted as weights.
    gc.collect()
    before = settled_megabytes()
    _model = serve(folder)
    peak = status_megabytes("VmHWM")
    gc.collect()
    return settled_megabytes() - before, peak - before


def measure_memory(plain: Path, small: Path) -> None:
    report = hans_npu.compress_model(load(plain))
    cases = {
        "Plain": (plain, False),
        "from_pretrained, compressed folder": (small, False),
        "compress_model": (plain, True),
    }
    sizes = []
    for case in cases.values():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            sizes.append(fresh.submit(resident, *case).result())
    rows = [["Plain", f"{report.original_bytes / 1e6:.1f}", "", f"{sizes[0][0]:.1f}", ""]]
    for name, (size, _) in zip(list(cases)[1:], sizes[1:], strict=True):
        counted = f"{report.nbytes / 1e6:.1f}", at_most(report.ratio, MOST_WEIGHTS)
        rows.append([name, *counted, f"{size:.1f}", at_most(size / sizes[0][0], MOST_WEIGHTS)])
    print_table(
        "serving: SmolLM2's weights, each in a new process",
        ["Model", "Parameters, MB", "Ratio", "Resident, MB", "Ratio", "Peak resident, MB"],
        [[*row, f"{peak:.1f}"] for row, (_, peak) in zip(rows, sizes, strict=True)],
    )


def tokens_per_second(contenders: dict[str, tuple[Any, Any]], token: torch.Tensor) -> list[float]:
    """Of single steps, each a model with its cache. The caches end as they began."""
    steps = {
        name: functools.partial(model, token, cache=cache)
        for name, (model, cache) in contenders.items()
    }
    seconds = race(steps, STEPS)
    for _, cache in contenders.values():
        cache.crop(-(STEPS + 1))
    return [1 / each for each in seconds.values()]


def measure_speed(plain: Path, small: Path) -> None:
    ids = models.prompt(models.SMOLLM2, PROMPT_TOKENS + 1)
    served = {"plain": load(plain), "fused": load(small), "exact": load(small)}
    hans_npu.compress_model(served["exact"], exact=True)
    outputs = {name: model(ids[:, :-1]) for name, model in served.items()}
    assert torch.equal(outputs["exact"].logits, outputs["plain"].logits)
    contenders = {name: (served[name], out.cache) for name, out in outputs.items()}
    rows = []
    for count in (1, 2):
        with threads(count):
            base, fused, exact = rates = tokens_per_second(contenders, ids[:, -1:])
        ratios = at_least(fused / base, LEAST_SPEED), f"{exact / base:.2f}x"
        rows.append([count, *(f"{rate:.1f}" for rate in rates), *ratios])
    print_table(
        f"serving: tokens a second at batch 1, after {PROMPT_TOKENS} tokens",
        ["Threads", "Plain", "Fused", "Exact", "Fused speed", "Exact speed"],
        rows,
    )


def measure_cache(plain: Path) -> None:
    model, ids = load(plain), models.prompt(models.SMOLLM2, LONG_PROMPT_TOKENS + 1)
    theirs, ours = DynamicCache(config=model.config), CompressedCache(model.config)
    model(ids[:, :-1], cache=theirs, logits_to_keep=1)
    original = 0
    for index, (keys, values, _) in enumerate(theirs):
        ours.update(keys, values, index)
        original += keys.nbytes + values.nbytes
    sizes = f"{original / 1e6:.1f}", f"{ours.nbytes / 1e6:.1f}"
    ratio = at_most(ours.nbytes / original, MOST_KV)
    assert torch.equal(*(model(ids[:, -1:], cache=c).logits for c in (ours, theirs)))
    contenders = {"theirs": (model, theirs), "ours": (model, ours)}
    rows = []
    for count in (1, 2):
        with threads(count):
            base, rate = tokens_per_second(contenders, ids[:, -1:])
        rows.append([count, *sizes, ratio, f"{base:.1f}", f"{rate:.1f}", f"{rate / base:.2f}x"])
    print_table(
        f"serving: the KV cache at {theirs.get_seq_length() - 1:,} tokens, with plain weights",
        [
            *("Threads", "DynamicCache, MB", "CompressedCache, MB", "Ratio"),
            *("DynamicCache, tokens/s", "CompressedCache, tokens/s", "Speed"),
        ],
        rows,
    )


def make_folders(root: Path) -> tuple[Path, Path]:
    """SmolLM2 plain and compressed and, beside each, a one-layer model of its width."""
    logging.disable_progress_bar()
    (root / "plain").mkdir()
    for name in ("config.json", "model.safetensors"):
        (root / "plain" / name).symlink_to(hf_hub_download(models.SMOLLM2, name))
    config = AutoConfig.from_pretrained(root / "plain", num_hidden_layers=1, vocab_size=256)
    AutoModelForCausalLM.from_config(config).save_pretrained(root / "plain-tiny")
    for ending in ("", "-tiny"):
        compress_path(root / f"plain{ending}", root / f"small{ending}")
    return root / "plain", root / "small"


def run() -> None:
    with tempfile.TemporaryDirectory() as root, torch.no_grad():
        plain, small = make_folders(Path(root))
        measure_memory(plain, small)
        measure_speed(plain, small)
        measure_cache(plain)
