"""Real weight updates, as pairs of versions of a model's tensors."""

import functools
from collections.abc import Iterator

import torch

from benchmarks.models import SMOLLM2, prompt, weights

SMOLLM2_BASE = "HuggingFaceTB/SmolLM2-135M"
Weights = dict[str, torch.Tensor]


def fine_tune() -> tuple[Weights, Weights]:
    """The base model and the instruction-tuned one, in memory of their own."""
    old, new = ({k: x.clone() for k, x in weights(m).items()} for m in (SMOLLM2_BASE, SMOLLM2))
    return old, new


def adamw_steps(model: torch.nn.Module, tokens: torch.Tensor, rate: float) -> Iterator[Weights]:
    """An fp32 model's weights in bf16: as they are, and then after each step on these tokens.

    Training leaves a master weight anywhere among the values that round to its bf16 one, so that
    is where each starts. Fresh from a bf16 file, next to none would move far enough to change.
    """
    generator = torch.Generator().manual_seed(0)
    for master in model.parameters():
        within = torch.randint(
            -0x7FFF, 0x8000, master.shape, generator=generator, dtype=torch.int32
        )
        master.data.view(torch.int32).add_(within * (master != 0))
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, fused=True)
    while True:
        yield {name: x.detach().bfloat16() for name, x in model.named_parameters()}
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def smollm2_steps(rate: float, tokens: int = 128) -> Iterator[Weights]:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    return adamw_steps(model, prompt(SMOLLM2, tokens), rate)


@functools.cache
def adamw_step() -> tuple[Weights, Weights]:
    steps = smollm2_steps(1e-6)
    return next(steps), next(steps)
