"""The HANS kernels' modelled cost on simulated chips. Nothing here is measured."""

from collections.abc import Iterator

import torch

import hans_npu
from benchmarks.harness import at_most, print_table
from benchmarks.models import SMOLLM2, as_one_tensor
from benchmarks.vendor import CYCLES, VALUES
from hans_npu import _core
from hans_npu.simulator import Cost

A2, A950 = "Ascend910B1", "Ascend950PR"
TARGETS = {"encode": 0.8, "encode, statistic": 0.33, "decode": 0.7}


def modelled(x: torch.Tensor, reshuff: bool, soc: str) -> Iterator[tuple[str, Cost]]:
    """Checks each result against the CPU codec's before trusting its cost."""
    hans = torch.ops.hans
    expected = hans.encode(x, reshuff, cores=_core.Chip.named(soc).vector_cores)
    pdf, mantissa, fixed, var = stream = [torch.zeros_like(buffer) for buffer in expected]
    for statistic in (True, False):
        with hans_npu.simulate(soc) as simulation:
            hans.encode.out(
                x, reshuff, pdf=pdf, mantissa=mantissa, fixed=fixed, var=var, statistic=statistic
            )
        assert all(map(same_bits, stream, expected))
        yield "encode, statistic" if statistic else "encode", simulation.cost
    with hans_npu.simulate(soc) as simulation:
        assert same_bits(hans.decode(*stream, x.shape, x.dtype, reshuff), x)
    yield "decode", simulation.cost


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    return torch.equal(a.view(torch.uint8), b.view(torch.uint8))


def run() -> None:
    weights = as_one_tensor(SMOLLM2)[:VALUES]
    generator = torch.Generator().manual_seed(0)
    noise = torch.randint(256, (2 * VALUES,), dtype=torch.uint8, generator=generator)
    cases = [
        ("weights, bf16", weights, False),
        ("weights, bf16", weights, True),
        ("weights as fp16", weights.half(), False),
        ("weights as fp32", weights.float(), False),
        ("random bits, bf16", noise.view(torch.bfloat16), False),
    ]
    print_table(
        f"HANS kernels on {VALUES:,} values (weights: SmolLM2's first), modelled on {A2}",
        ["data", "reshuff", "call", "cycles", "GB/s of uncompressed data", "to the vendor's"],
        (
            [
                *(name, reshuff, call, f"{cost.cycles:,.0f}", f"{cost.gb_per_s(x.nbytes):.0f}"),
                at_most(cost.cycles / CYCLES[call, reshuff], TARGETS[call]) if x is weights else "",
            ]
            for name, x, reshuff in cases
            for call, cost in modelled(x, reshuff, A2)
        ),
    )
    print_table(
        f"The same on {A950}",
        ["data", "reshuff", "call", "cycles", "GB/s of uncompressed data"],
        (
            [name, reshuff, call, f"{cost.cycles:,.0f}", f"{cost.gb_per_s(x.nbytes):.0f}"]
            for name, x, reshuff in cases
            for call, cost in modelled(x, reshuff, A950)
        ),
    )
