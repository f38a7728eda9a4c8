"""Sends one step of training as a delta, and applies it to the receiver's weights in place."""

import os
import sys
import time

import torch

import hans_npu
from benchmarks.updates import adamw_steps
from demonstration.models import Tensors, TextGenerator
from demonstration.report import require_same, tell
from hans_npu_cli.display import share, size, table

LESSON = "Lossless compression makes a model smaller, and gives back every bit of its weights."
LEARNING_RATE = 1e-6  # Usual in reinforcement learning, which sends weights after every step.
# In fp32 the weights, their gradients and AdamW's two moments; in bf16 two versions.
TRAINING_BYTES_PER_VALUE = 4 * 4 + 2 * 2
MADE_UP_CHANGES = 0.01


def show_step(generator: TextGenerator | None, tensors: Tensors) -> None:
    tell()
    if generator and _can_be_trained(generator):
        tell(
            f"One AdamW step on a sentence, at a learning rate of {LEARNING_RATE:g}. As in the "
            "middle of a run, each fp32 master weight starts anywhere among the values that round "
            "to its bf16 one. The server holds the bf16 weights from before the step."
        )
        tokens = generator.tokenizer(LESSON, return_tensors="pt").input_ids
        steps = adamw_steps(generator.load(dtype=torch.float32), tokens, LEARNING_RATE)
        old, new = next(steps), next(steps)
        del steps  # With the optimizer's memory.
    elif tensors:
        tell(
            "This model cannot be trained here, so this is a MADE-UP step, which flips the last "
            f"bit of {MADE_UP_CHANGES:.0%} of the values."
        )
        old, new = tensors, {name: _made_up_step(x) for name, x in tensors.items()}
    else:
        tell("The model has no values to change.")
        return
    _send(list(old.values()), list(new.values()))


def _can_be_trained(generator: TextGenerator) -> bool:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return generator.load().num_parameters() * TRAINING_BYTES_PER_VALUE < memory / 2


def _bytes_of_each(x: torch.Tensor) -> torch.Tensor:
    return x.reshape(-1).view(torch.uint8).view(-1, x.element_size())


def _made_up_step(x: torch.Tensor) -> torch.Tensor:
    new, generator = x.clone(), torch.Generator().manual_seed(0)
    _bytes_of_each(new)[:, 0] ^= torch.rand(x.numel(), generator=generator) < MADE_UP_CHANGES
    return new


def _send(served: list[torch.Tensor], new: list[torch.Tensor]) -> None:
    changed = sum(
        int((_bytes_of_each(a) != _bytes_of_each(b)).any(1).sum())
        for a, b in zip(served, new, strict=True)
    )
    start = time.perf_counter()
    messages = [delta.to_bytes() for delta in hans_npu.compress(new, base=served)]
    sent = time.perf_counter()
    deltas = [hans_npu.CompressedTensor.from_bytes(message) for message in messages]
    hans_npu.decompress(deltas, base=served, out=served)
    applied = time.perf_counter()
    for got, expected in zip(served, new, strict=True):
        require_same(got, expected)

    total = sum(x.nbytes for x in new)
    ways = {
        "plain": total,
        "compressed": sum(c.nbytes for c in hans_npu.compress(new)),
        "a delta": sum(map(len, messages)),
    }
    table(
        ["Sent as", "Size", "Share"], ([way, size(n), share(n, total)] for way, n in ways.items())
    )
    tell()
    tell(
        f"The step changed {share(changed, sum(x.numel() for x in new))} of the values. The delta "
        f"took {(sent - start) * 1e3:.0f} ms to make, and {(applied - sent) * 1e3:.0f} ms to check "
        "and apply in place."
    )
    tell("Every weight of the server now has the trainer's bits.")
    if changed:
        try:
            hans_npu.decompress(deltas, base=served, out=served)
        except hans_npu.WrongBaseError:
            tell("Applying it a second time is refused: it is no longer the delta's base.")
        else:
            sys.exit("FAILED: a delta was applied twice")
