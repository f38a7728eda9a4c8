"""SmolLM2 in bf16 under transformers, with compressed weights and with a compressed KV cache."""

import gc
import tempfile
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache
from transformers.utils import logging

import hans_npu
from benchmarks import models
from benchmarks.bench_generation import compressed, tokens_per_second
from benchmarks.harness import (
    at_most,
    in_a_new_process,
    print_table,
    settled_megabytes,
    status_megabytes,
    threads,
)
from hans_npu.files import compress_path
from hans_npu.integrations.transformers import CompressedCache, HansConfig
from hans_npu.integrations.transformers._releases import CACHE

PROMPT_TOKENS, LONG_PROMPT_TOKENS, STEPS = 32, 2048, 31
MOST_WEIGHTS, MOST_KV = {"dense": 0.68, "flat": 0.76}, 0.70


def load(folder: Path, **options: Any) -> Any:
    logging.disable_progress_bar()
    return AutoModelForCausalLM.from_pretrained(folder, **options)


def resident(folder: Path, codec: str | None, afterwards: bool) -> tuple[float, float, float]:
    """The parameters' size, and the rise in resident size after a step and at its peak."""

    def serve(folder: Path) -> Any:
        options = HansConfig(codec=codec) if codec and not afterwards else None
        model = load(folder, quantization_config=options)
        if codec and afterwards:
            hans_npu.compress_model(model, codec=codec)
        with torch.no_grad():
            model(torch.tensor([[1]]))
        return model

    serve(folder.with_name(f"{folder.name}-tiny"))  # So that code is not counted as weights.
    gc.collect()
    before = settled_megabytes()
    model = serve(folder)
    size, peak = (status_megabytes(field) - before for field in ("VmRSS", "VmHWM"))
    return model.get_memory_footprint(return_buffers=False) / 1e6, size, peak


def measure_memory(plain: Path, small: Path) -> None:
    whole, whole_resident, peak = in_a_new_process(resident, plain, None, False)
    rows = [["Plain", "", f"{whole:.1f}", "", f"{whole_resident:.1f}", "", f"{peak:.1f}"]]
    ways = {"from_pretrained, a dense folder": (small, False), "compress_model": (plain, True)}
    for codec, most in MOST_WEIGHTS.items():
        for name, (folder, afterwards) in ways.items():
            counted, size, peak = in_a_new_process(resident, folder, codec, afterwards)
            row = [name, codec, f"{counted:.1f}", at_most(counted / whole, most)]
            rows.append([*row, f"{size:.1f}", at_most(size / whole_resident, most), f"{peak:.1f}"])
    print_table(
        "serving: SmolLM2's weights, each in a new process",
        ["Model", "Codec", "Parameters, MB", "Ratio", "Resident, MB", "Ratio", "Peak resident, MB"],
        rows,
    )


def measure_exact(plain: Path) -> None:
    ids, served = models.prompt(models.SMOLLM2, PROMPT_TOKENS), {"plain": load(plain)}
    served |= {codec: compressed(served["plain"], codec, exact=True) for codec in MOST_WEIGHTS}
    outputs = {name: model(ids) for name, model in served.items()}
    assert all(torch.equal(out.logits, outputs["plain"].logits) for out in outputs.values())
    contenders = {name: (served[name], out[CACHE]) for name, out in outputs.items()}
    rows = []
    for count in (1, 2):
        with threads(count):
            base, *rates = tokens_per_second(contenders, STEPS).values()
        rows.append([count, f"{base:.1f}", *(f"{rate / base:.2f}x" for rate in rates)])
    print_table(
        f"serving: exact mode at batch 1, after {PROMPT_TOKENS} tokens",
        ["Threads", "Plain, tokens/s", *(f"Speed with {codec}" for codec in MOST_WEIGHTS)],
        rows,
    )


def measure_cache(plain: Path) -> None:
    model, ids = load(plain), models.prompt(models.SMOLLM2, LONG_PROMPT_TOKENS + 1)
    theirs, ours = DynamicCache(config=model.config), CompressedCache(model.config)
    model(ids[:, :-1], logits_to_keep=1, **{CACHE: theirs})
    original = 0
    for index, (keys, values, _) in enumerate(theirs):
        ours.update(keys, values, index)
        original += keys.nbytes + values.nbytes
    sizes = f"{original / 1e6:.1f}", f"{ours.nbytes / 1e6:.1f}"
    ratio = at_most(ours.nbytes / original, MOST_KV)
    assert torch.equal(*(model(ids[:, -1:], **{CACHE: c}).logits for c in (ours, theirs)))
    contenders = {"theirs": (model, theirs), "ours": (model, ours)}
    rows = []
    for count in (1, 2):
        with threads(count):
            base, rate = tokens_per_second(contenders, STEPS).values()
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
        measure_exact(plain)
        measure_cache(plain)
