"""Runs one engine, with the JSON arguments given, and writes what it generated and holds."""

import json
import sys
from pathlib import Path

from vllm import LLM, SamplingParams
from vllm.model_executor.layers.linear import LinearBase

PROMPTS = ["The capital of France is", "def fibonacci(n):", "Once upon a time, " * 6]
TOKENS = 16


def linear_bytes(model):
    """What the linear layers' compressed weights take, and what they would take plain."""
    weights = [layer.weight for layer in model.modules() if isinstance(layer, LinearBase)]
    compressed = [weight for weight in weights if hasattr(weight, "stored")]
    return {
        "layers": len(weights),
        "compressed_layers": len(compressed),
        "held": sum(weight.stored.nbytes for weight in compressed),
        "plain": sum(weight.nbytes for weight in compressed),
    }


def generate(engine):
    greedy = SamplingParams(temperature=0, max_tokens=TOKENS, logprobs=5, ignore_eos=True)
    # One at a time: a batch's make-up changes the last bits, whatever the weights.
    answers = [engine.generate(prompt, greedy, use_tqdm=False)[0].outputs[0] for prompt in PROMPTS]
    return {
        "texts": [answer.text for answer in answers],
        "tokens": [list(answer.token_ids) for answer in answers],
        "logprobs": [
            [{token: each.logprob for token, each in step.items()} for step in answer.logprobs]
            for answer in answers
        ],
    }


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    reload = arguments.pop("reload", None)
    engine = LLM(**{"enforce_eager": True, "max_model_len": 128} | arguments)
    if reload:
        engine.collective_rpc("reload_weights", kwargs={"weights_path": reload})
    result = generate(engine) | engine.apply_model(linear_bytes)[0]
    Path(sys.argv[2]).write_text(json.dumps(result))
