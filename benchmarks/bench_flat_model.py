"""The flat kernels' modelled cost, against our plain matmul. Nothing here is measured."""

import torch

import hans_npu
from benchmarks.harness import at_least, print_table
from hans_npu.simulator import Cost

LAYER = 4096
# For each chip, the speed wanted at some batch sizes, as a multiple of the plain product's.
TARGETS = {"Ascend910B1": {1: 0.7, 16: 0.7, 512: 0.8}, "Ascend950PR": {1: 1.15, 16: 1.15, 512: 0.9}}
BATCHES = (1, 16, 128, 512)
GROUPED_TARGET = 0.7
# Experts, their N and K, and how many rows a router spreads over them.
MIXTURES = ((32, 1536, 2048, 8), (32, 1536, 2048, 256), (4, 4096, 4096, 16), (4, 4096, 4096, 512))


def normal(*shape: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(sum(shape))
    return (0.02 * torch.randn(shape, generator=generator)).bfloat16()


def microseconds(cost: Cost) -> str:
    return f"{cost.seconds * 1e6:.1f}"


def busiest(pipes: dict[str, float], cost: Cost) -> str:
    pipe = max(pipes, key=pipes.__getitem__)
    return f"{pipe} {pipes[pipe] / cost.core_cycles:.0%}"


def compared(flat: Cost, plain: Cost, target: float | None) -> list[object]:
    speed = plain.seconds / flat.seconds
    return [
        microseconds(plain),
        microseconds(flat),
        f"{speed:.2f}x" if target is None else at_least(speed, target),
        busiest(flat.cube_cycles, flat),
        busiest(flat.vector_cycles, flat),
    ]


def codec_rows(soc: str, weight: torch.Tensor) -> list[list[object]]:
    with hans_npu.simulate(soc) as encoding:
        stored = hans_npu.compress(weight, codec="flat")
    with hans_npu.simulate(soc) as decoding:
        torch.testing.assert_close(hans_npu.decompress(stored), weight, rtol=0, atol=0)
    costs = {"encode": encoding.cost, "decode": decoding.cost}
    return [
        [job, microseconds(cost), f"{cost.gb_per_s(weight.nbytes):.0f}"]
        for job, cost in costs.items()
    ]


def product_row(soc: str, weight: torch.Tensor, batch: int, target: float | None) -> list[object]:
    x, stored = normal(batch, LAYER), hans_npu.compress(weight, codec="flat")
    with hans_npu.simulate(soc) as plain:
        expected = torch.ops.hans.matmul(x, weight, transpose_b=True)
    with hans_npu.simulate(soc) as flat:
        torch.testing.assert_close(hans_npu.linear(x, stored), expected)
    return [batch, *compared(flat.cost, plain.cost, target)]


def grouped_row(soc: str, experts: int, n: int, k: int, rows: int) -> list[object]:
    """Groups are of one size, so that the plain peer can be a single batched launch."""
    x, weights = normal(rows, k), normal(experts, n, k)
    stored = hans_npu.compress(weights, codec="flat")
    chosen = min(experts, rows)
    sizes = torch.zeros(experts, dtype=torch.int64)
    sizes[:: experts // chosen] = rows // chosen
    with hans_npu.simulate(soc) as batched:
        expected = torch.ops.hans.matmul(
            x.view(chosen, -1, k), weights[sizes > 0], transpose_b=True
        ).flatten(0, 1)
    with hans_npu.simulate(soc) as apart:
        for part, weight in zip(x.chunk(chosen), weights[sizes > 0], strict=True):
            torch.ops.hans.matmul(part, weight, transpose_b=True)
    with hans_npu.simulate(soc) as flat:
        torch.testing.assert_close(hans_npu.grouped_linear(x, stored, sizes), expected)
    return [
        f"{chosen} of {experts} x {n} x {k}",
        rows,
        microseconds(apart.cost),
        *compared(flat.cost, batched.cost, GROUPED_TARGET),
    ]


def run() -> None:
    weight = normal(LAYER, LAYER)
    outcome = ["flat us", "speed", "cube cores' busiest pipe", "vector cores'"]
    for soc, targets in TARGETS.items():
        where = f"modelled on {soc}, nothing in L2"
        print_table(
            f"flat codec, {LAYER} x {LAYER} bf16, {where}",
            ["job", "us", "GB/s"],
            codec_rows(soc, weight),
        )
        print_table(
            f"flat product, {LAYER} x {LAYER} bf16, {where}",
            ["batch", "plain us", *outcome],
            (product_row(soc, weight, batch, targets.get(batch)) for batch in BATCHES),
        )
        print_table(
            f"flat grouped product, against one batched matmul of the chosen experts, {where}",
            ["experts", "rows", "a plain launch each, us", "batched us", *outcome],
            (grouped_row(soc, *mixture) for mixture in MIXTURES),
        )
