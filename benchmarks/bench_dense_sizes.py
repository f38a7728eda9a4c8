"""How small the dense codec makes quantized weights, and whole models beside ZipNN."""

import functools
import math

import torch

import hans_npu
from benchmarks import models
from benchmarks.bench_dense import checked_size, on_path
from benchmarks.harness import at_most, print_table, race, threads
from benchmarks.peers import codecs
from benchmarks.quantized import KINDS

MODELS = (
    models.SMOLLM2,
    models.GPT2,
    "sentence-transformers/all-MiniLM-L6-v2",
    "timm/resnet18.a1_in1k",
    "facebook/dinov2-small",
    "openai/whisper-tiny",
    "google-t5/t5-small",
)
TIMED_PATHS = [path for path in hans_npu.cpu.paths() if path != "scalar"]


def entropy_bytes(x: torch.Tensor) -> float:
    counts = x.view(torch.uint8).flatten().bincount()
    return float(torch.special.entr(counts.double() / x.nbytes).sum()) * x.nbytes / math.log(256)


def speeds(x: torch.Tensor) -> list[str]:
    packed, out = hans_npu.compress(x), torch.empty_like(x)
    jobs = (
        functools.partial(hans_npu.compress, x),
        functools.partial(hans_npu.decompress, packed, out),
    )
    cells = []
    for path in TIMED_PATHS:
        with threads(1):
            times = race({str(job): functools.partial(on_path, path, job) for job in jobs}, 5)
        cells.append(", ".join(f"{x.nbytes / time / 1e9:.1f}" for time in times.values()))
    return cells


def report_quantized() -> None:
    dense = codecs(1)["dense"]
    weights = [x for name, x in models.weights(models.SMOLLM2).items() if "_proj" in name]
    rows = []
    for kind, quantize in KINDS.items():
        tensors = [quantize(weight) for weight in weights]
        total = sum(x.nbytes for x in tensors)
        size = sum(checked_size(dense, x) for x in tensors) / total
        entropy = sum(map(entropy_bytes, tensors)) / total
        points = at_most(round(100 * (size - entropy), 2), 2)
        joined = torch.cat([x.flatten() for x in tensors[:49]])
        rows.append([kind, f"{size:.4f}", f"{entropy:.4f}", points, *speeds(joined)])
    print_table(
        "Dense on SmolLM2's projections, quantized; one thread's GB/s to compress and decompress",
        ["Weights", "Size", "Entropy of the bytes", "Points above", *TIMED_PATHS],
        rows,
    )


def report_models() -> None:
    dense, zipnn, *_ = codecs(1).values()
    rows = []
    for model in MODELS:
        tensors = [x for x in models.weights(model).values() if x.is_floating_point()]
        total = sum(x.nbytes for x in tensors)
        ours = sum(checked_size(dense, x) for x in tensors) / total
        theirs = sum(zipnn.size(zipnn.compress(x.clone())) for x in tensors) / total
        points = at_most(round(100 * (ours - theirs), 2), 0.1)
        rows.append([model, f"{ours:.4f}", f"{theirs:.4f}", points])
    print_table(
        "Dense on hub models' floats, tensor by tensor",
        ["Model", "dense", "ZipNN", "Points above"],
        rows,
    )


def run() -> None:
    report_quantized()
    report_models()
