"""Batch-1 generation in vLLM's CPU engine, with plain, dense and flat weights."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file

from benchmarks import models
from benchmarks.harness import print_table, race, settled_megabytes, status_megabytes

ROOT = Path(__file__).parents[1]
ENGINE = ROOT / ".venv-vllm-newest" / "bin" / "python"
SETTINGS = {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
}
PROMPT = list(range(100, 108))
CONTENDERS = {
    "plain": {},
    "dense": {"mode": "fused", "codec": "dense"},
    "flat": {"mode": "fused", "codec": "flat"},
}
TOKENS = {"SmolLM2": 48, "generated": 16}


def run() -> None:
    if not ENGINE.exists():
        print("\nvLLM is not measured: scripts/check-vllm installs it.")
        return
    for model in TOKENS:
        subprocess.run([ENGINE, "-m", __name__, model], cwd=ROOT, check=True)


def save_generated(folder: str) -> str:
    """Llama 3.2 1B's shape. Each matrix is a stretch of one pool of normal values."""
    from transformers import AutoModelForCausalLM, LlamaConfig

    sizes: dict[str, Any] = {"vocab_size": 32000, "hidden_size": 2048, "intermediate_size": 8192}
    sizes |= {"num_hidden_layers": 16, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = LlamaConfig(**sizes, dtype="bfloat16", architectures=["LlamaForCausalLM"])
    config.save_pretrained(folder)
    with torch.device("meta"):
        shapes = AutoModelForCausalLM.from_config(config).state_dict()
    pool = torch.empty(max(x.numel() for x in shapes.values()), dtype=torch.bfloat16)
    pool.normal_(std=0.02, generator=torch.Generator().manual_seed(0))
    for number, (name, x) in enumerate(shapes.items()):
        values = pool[: x.numel()].view(x.shape) if x.dim() > 1 else pool.new_ones(x.shape)
        save_file({name: values}, Path(folder, f"model-{number:03}.safetensors"))
    return folder


def measure(model: str, folder: str) -> None:
    """In the engine's environment. The engines share this process, so that they can take turns."""
    os.environ |= SETTINGS
    os.environ.pop("VLLM_CPU_KVCACHE_SPACE", None)
    import vllm
    import vllm.v1.worker.cpu_worker  # So that the first engine's memory has little code in it.

    torch.compiler.set_stance("force_eager")
    greedy = vllm.SamplingParams(temperature=0, max_tokens=TOKENS[model], ignore_eos=True)
    calls, memory = {}, {}
    for name, options in CONTENDERS.items():
        before = settled_megabytes()
        engine = vllm.LLM(
            folder,
            model_loader_extra_config=options,
            enforce_eager=True,
            skip_tokenizer_init=True,
            max_model_len=128,
            kv_cache_memory_bytes=16 << 20,
        )
        peak = status_megabytes("VmHWM")
        memory[name] = f"{settled_megabytes() - before:.0f}", f"{peak - before:.0f}"
        prompt = {"prompt_token_ids": PROMPT}
        calls[name] = functools.partial(engine.generate, prompt, greedy, use_tqdm=False)
    seconds = race(calls, rounds=3)
    print_table(
        f"{model} in vLLM {vllm.__version__}, eager, batch 1, {torch.get_num_threads()} threads",
        ["Weights", "Tokens/s", "Against plain", "Resident MB", "Peak MB"],
        [
            (
                name,
                f"{TOKENS[model] / taken:.1f}",
                f"{seconds['plain'] / taken:.2f}x",
                *memory[name],
            )
            for name, taken in seconds.items()
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "generated":
            measure(sys.argv[1], save_generated(scratch))
        else:
            files = ["config.json", "model.safetensors"]
            measure(sys.argv[1], snapshot_download(models.SMOLLM2, allow_patterns=files))
