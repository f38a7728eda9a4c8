"""The delta kernels in the cost model, on a real training step."""

import torch

import hans_npu
from benchmarks import updates
from benchmarks.harness import print_table
from benchmarks.vendor import VALUES

CHIPS = ("Ascend910B1", "Ascend950PR")


def _rows(new: torch.Tensor, old: torch.Tensor, changes: int, soc: str) -> list[list[str]]:
    expected, held = hans_npu.compress(new, base=old).payload, old.clone()
    with hans_npu.simulate(soc) as sim:
        stream, size = torch.ops.hans.delta_encode(new, old)
        torch.ops.hans.delta_apply(held, stream[:size])
    if not torch.equal(stream[:size], expected) or not torch.equal(held, new):
        raise AssertionError("the kernels differ from the CPU code")
    return [
        [
            cost.name,
            f"{soc}, {sim.chip.vector_cores} cores",
            f"{cost.seconds * 1e6:.0f}",
            f"{cost.gb_per_s(new.nbytes):.0f}",
            f"{cost.cycles * sim.chip.vector_cores / changes:.0f}",
        ]
        for cost in sim.launches
    ]


def run() -> None:
    old, new = (
        torch.cat([x.flatten() for name, x in version.items() if "mlp" in name])[:VALUES]
        for version in updates.adamw_step()
    )
    changes = int((new != old).sum())
    print_table(
        f"Delta kernels on 2^24 of SmolLM2's bf16 weights after an AdamW step, of which "
        f"{changes / VALUES:.2%} change (modelled)",
        ["call", "chip", "µs", "GB/s", "cycles a change a core"],
        [row for soc in CHIPS for row in _rows(new, old, changes, soc)],
    )
