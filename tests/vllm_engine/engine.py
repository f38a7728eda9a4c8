"""Real engines for the files named *_cases.py, which scripts/check-vllm runs.

An engine leaves global state behind, so each lives in a process of its own. Those are forked from
one that has already imported vLLM, which is most of the time that a small engine takes to start.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

PROMPTS = [[5, 17, 101, 33], [200], [7, 8, 9, 250, 31] * 8]
TOKENS = 8

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["vllm_engine.preloaded"])


def in_a_process(function, *args, **kwargs):
    """What a module's function returns or raises, with a process to itself."""
    # The engine stays in that process, so that `apply_model` and errors cross no boundary.
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    with ProcessPoolExecutor(1, _forks) as pool:
        return pool.submit(function, *args, **kwargs).result()


def start(folder, **arguments):
    import torch
    from vllm import LLM

    # vLLM's attention relies on oneDNN to ask Linux for AMX, and tiny layers never call oneDNN.
    if arguments.pop("ask_for_amx", True):
        torch.cpu._init_amx()
    if arguments.get("enforce_eager", True):
        torch.compiler.set_stance("force_eager")  # It would still compile a few functions.
    os.environ.pop("VLLM_CPU_KVCACHE_SPACE", None)  # It counts in gigabytes.
    small = {
        "kv_cache_memory_bytes": 32 << 20,
        "enforce_eager": True,
        "skip_tokenizer_init": True,
        "max_model_len": 128,
        "max_num_batched_tokens": 128,
        "max_num_seqs": 4,
    }
    return LLM(str(folder), **small | arguments)


def generate(engine, prompts=PROMPTS):
    """The greedy tokens for each prompt, and the five best logprobs at each step."""
    from vllm import SamplingParams

    greedy = SamplingParams(temperature=0, max_tokens=TOKENS, logprobs=5, ignore_eos=True)
    # One at a time: a batch's make-up changes the last bits, whatever the weights.
    answers = [
        engine.generate({"prompt_token_ids": prompt}, greedy, use_tqdm=False)[0].outputs[0]
        for prompt in prompts
    ]
    return {
        "tokens": [list(answer.token_ids) for answer in answers],
        "logprobs": [
            [{token: each.logprob for token, each in step.items()} for step in answer.logprobs]
            for answer in answers
        ],
    }
