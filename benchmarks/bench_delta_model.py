"""The delta kernels in the cost model, on a real training step."""

import torch

import hans_npu
from benchmarks import updates
from benchmarks.harness import print_table
from benchmarks.vendor import CORES, VALUES


def run() -> None:
    old, new = (
        torch.cat([x.flatten() for name, x in version.items() if "mlp" in name])[:VALUES]
        for version in updates.adamw_step()
    )
    expected, held = hans_npu.compress(new, base=old).payload, old.clone()
    with hans_npu.simulate(cores=CORES) as sim:
        stream, size = torch.ops.hans.delta_encode(new, old)
        torch.ops.hans.delta_apply(held, stream[:size])
    if not torch.equal(stream[:size], expected) or not torch.equal(held, new):
        raise AssertionError("the kernels differ from the CPU code")
    changes = int((new != old).sum())
    print_table(
        f"Delta kernels on 2^24 of SmolLM2's bf16 weights after an AdamW step, of which "
        f"{changes / VALUES:.2%} change, {CORES} cores (modelled)",
        ["call", "µs", "GB/s", "cycles a change a core"],
        [
            [
                cost.name,
                f"{cost.seconds * 1e6:.0f}",
                f"{cost.gb_per_s(new.nbytes):.0f}",
                f"{cost.cycles * CORES / changes:.0f}",
            ]
            for cost in sim.launches
        ],
    )
