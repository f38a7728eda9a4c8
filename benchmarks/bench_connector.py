"""The KV connector in vLLM's CPU engine, beside recomputing and beside the same connector without
compression."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pydoc_data.topics import topics
from typing import Any

import torch
from huggingface_hub import snapshot_download

from benchmarks import models
from benchmarks.bench_vllm import ENGINE, ROOT, SETTINGS
from benchmarks.harness import at_least, at_most, print_table, settled_megabytes, status_megabytes

PREFIX_TOKENS = 2048
BLOCK_TOKENS = 128
ROUNDS = 3
FLOOD = {"requests": 1000, "at_once": 50, "host_bytes": 2 << 20}


def run() -> None:
    if not ENGINE.exists():
        print("\nThe connector is not measured: scripts/check-vllm installs vLLM.")
        return
    for part in ("speed", "flood", "flood alone"):
        subprocess.run([ENGINE, "-m", __name__, part], cwd=ROOT, check=True)


def start(connector: str | None, host_bytes: int = 1 << 30, **arguments: Any) -> Any:
    import vllm

    if connector:
        arguments["kv_transfer_config"] = {
            "kv_connector": connector,
            "kv_connector_module_path": "benchmarks.connectors",
            "kv_role": "kv_both",
            "kv_connector_extra_config": {"host_bytes": host_bytes},
        }
    torch.compiler.set_stance("force_eager")
    return vllm.LLM(
        snapshot_download(models.SMOLLM2, allow_patterns=["config.json", "model.safetensors"]),
        enforce_eager=True,
        skip_tokenizer_init=True,
        **{"block_size": BLOCK_TOKENS, "kv_cache_memory_bytes": 96 << 20} | arguments,
        max_model_len=PREFIX_TOKENS + 64,
    )


def seconds_for(engine: Any, prompts: Sequence[list[int]], tokens: int) -> float:
    """With vLLM's own prefix cache emptied first."""
    from vllm import SamplingParams

    engine.reset_prefix_cache()
    greedy = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True)
    started = time.perf_counter()
    engine.generate([{"prompt_token_ids": p} for p in prompts], greedy, use_tqdm=False)
    return time.perf_counter() - started


def prose() -> list[int]:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(models.SMOLLM2)("".join(topics.values())).input_ids


def speed() -> None:
    """The engines take turns in one process. vLLM keeps a process's connector in a global."""
    from vllm.distributed.kv_transfer import kv_transfer_state as state

    text, engines = prose(), {}
    for name in (None, "PlainConnector", "HansConnector"):
        state._KV_CONNECTOR_AGENT = None
        engines[name] = start(name), state._KV_CONNECTOR_AGENT

    def in_turns(prompts: Sequence[list[int]], tokens: int) -> list[float]:
        seconds = []
        for engine, connector in engines.values():
            state._KV_CONNECTOR_AGENT = connector
            seconds.append(seconds_for(engine, prompts, tokens))
            if connector:
                started = time.perf_counter()
                connector._worker.flush()
                seconds[-1] += time.perf_counter() - started
        return seconds

    def medians(rounds: list[list[float]]) -> list[float]:
        return [statistics.median(column) for column in zip(*rounds, strict=True)]

    prefix = [text[: PREFIX_TOKENS + 1]]
    in_turns(prefix, 1)
    computed, plain, ours = medians([in_turns(prefix, 1) for _ in range(ROUNDS)])
    fresh = [text[at : at + 260] for at in range(3000, 3000 + 260 * 4 * ROUNDS, 260)]
    alone, _, saving = medians([in_turns(fresh[turn::ROUNDS], 16) for turn in range(ROUNDS)])

    resident = []
    for name in ("PlainConnector", "HansConnector"):
        before = settled_megabytes()
        engines[name][1]._worker._host.clear()
        resident.append(before - settled_megabytes())
    print_table(
        f"SmolLM2 in vLLM, {torch.get_num_threads()} threads",
        ["Measure", "No connector", "Uncompressed", "Compressed", "Ratio"],
        [
            (
                "Resident MB of the stored blocks",
                *("", f"{resident[0]:.1f}", f"{resident[1]:.1f}"),
                at_least(resident[0] / resident[1], 1.45),
            ),
            (
                f"First token after {PREFIX_TOKENS} stored, ms",
                *(f"{seconds * 1e3:.0f}" for seconds in (computed, plain, ours)),
                f"{at_least(computed / ours, 5)}; {at_most(ours / plain, 1.2)}",
            ),
            (
                "Four new prompts of 260 tokens and 16 more each, ms",
                *(f"{alone * 1e3:.0f}", "", f"{saving * 1e3:.0f}"),
                at_least(alone / saving, 0.95),
            ),
        ],
    )


def flood(connector: str | None) -> None:
    """Each request has one new block. The model is cut to two layers, for time."""
    small = {"hf_overrides": {"num_hidden_layers": 2}, "load_format": "dummy", "block_size": 32}
    engine = start(connector, FLOOD["host_bytes"], **small)
    text, readings = prose(), []
    for first in range(0, FLOOD["requests"], FLOOD["at_once"]):
        starts = range(33 * first, 33 * (first + FLOOD["at_once"]), 33)
        seconds_for(engine, [text[at : at + 33] for at in starts], 1)
        readings.append(status_megabytes("VmRSS"))
    every = len(readings) // 5
    print_table(
        f"Resident MB as new prompts keep coming, with {connector or 'no connector'}",
        [f"{at * FLOOD['at_once']} requests" for at in range(every, len(readings) + 1, every)],
        [[f"{reading:.0f}" for reading in readings[every - 1 :: every]]],
    )


if __name__ == "__main__":
    os.environ |= SETTINGS
    if sys.argv[1] == "speed":
        speed()
    else:
        flood("HansConnector" if sys.argv[1] == "flood" else None)
