"""Weight updates to real engines, judged by engines that loaded the same weights from a folder."""

import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from hans_npu.integrations.vllm.updates import UpdateError, WeightSender
from hans_npu_cli.main import main
from vllm_engine.engine import generate, in_a_process, start
from vllm_engine.models import save_model

BACKEND = {"weight_transfer_config": {"backend": "hans_npu"}, "enable_prefix_caching": False}


def versions(folder, count):
    """Each differs from the one before in one value of a hundred, by enough to change answers."""
    generator = torch.Generator().manual_seed(1)
    found = [load_file(folder / "model.safetensors")]
    for _ in range(count):
        found.append(
            {
                name: torch.where(torch.rand(x.shape, generator=generator) < 0.01, 1.25 * x, x)
                for name, x in found[-1].items()
            }
        )
    return found[1:]


def last_answers(engine):
    answers = generate(engine)
    engine.llm_engine.engine_core.shutdown()
    return answers


def answers_of(folder, **arguments):
    return last_answers(start(folder, **BACKEND | arguments))


def expected_after(folder, count, compressed=False, **arguments):
    last = shutil.copytree(folder, folder.with_name("last"))
    save_file(versions(folder, count)[-1], last / "model.safetensors", {"format": "pt"})
    return in_a_process(answers_of, packed(last) if compressed else last, **arguments)


def packed(folder):
    target = folder.with_name(f"{folder.name}-compressed")
    assert main(["compress", str(folder), str(target)]) == 0
    return target


def update(served, folder, count, **arguments):
    engine = start(served, **BACKEND | arguments)
    before, steps = generate(engine), versions(folder, count)
    with WeightSender(engine, host="127.0.0.1") as sender:
        shares = [sender.send(step) / sum(x.nbytes for x in step.values()) for step in steps]
        with pytest.raises(UpdateError, match="keeps the weights"):
            sender.send(steps[0] | {"model.norm.weight": torch.zeros(3)})
    return before, shares, last_answers(engine)


@pytest.mark.parametrize(
    ("family", "compressed", "arguments"),
    [
        ("qwen2", False, {}),
        ("qwen2", True, {}),
        ("qwen3_moe", False, {}),
        ("qwen2", False, {"tensor_parallel_size": 2}),
    ],
    ids=["plain", "compressed", "experts", "sharded"],
)
def test_twenty_updates_give_the_trainers_model(tmp_path, family, compressed, arguments):
    folder = save_model(tmp_path / "model", family)
    served = packed(folder) if compressed else folder
    before, shares, after = in_a_process(update, served, folder, 20, **arguments)
    assert before != after == expected_after(folder, 20, compressed, **arguments)
    # A layer that vLLM reloads is fetched whole by each worker.
    workers = arguments.get("tensor_parallel_size", 1)
    assert 0.6 < shares[0] < (0.75 if workers == 1 else 0.9)
    assert max(shares[1:]) < 0.025 * workers


def fail_in_every_way(folder):
    from hans_npu.integrations.vllm.updates._targets import Targets

    engine, steps = start(folder, **BACKEND), versions(folder, 4)
    sender = WeightSender(engine, host="127.0.0.1")
    sender.send(steps[0])
    first, post = generate(engine), WeightSender._post

    def failure(weights):
        with pytest.raises(UpdateError) as raised:
            sender.send(weights)
        return str(raised.value)

    def damaged(self, connection, *parts):
        last = bytes(parts[-1])
        flipped = last[:-1] + bytes([last[-1] ^ 1]) if last.startswith(b"HNS") else last
        post(self, connection, *parts[:-1], flipped)

    def cut_off(self, connection, *parts):
        if bytes(parts[0][:3]) == b"HNS":
            raise BrokenPipeError
        post(self, connection, *parts)

    query = next(name for name in steps[1] if "q_proj.weight" in name)
    with pytest.MonkeyPatch.context() as patch:
        for fault, cause in [(damaged, "checksum"), (cut_off, "closed the connection")]:
            patch.setattr(WeightSender, "_post", fault)
            assert re.search(f"keeps the weights that it had.*{cause}", failure(steps[1]))
    assert "only part of" in failure({k: x for k, x in steps[1].items() if k != query})
    assert "keeps the weights" in failure(steps[1] | {query: steps[1][query][:, :5]})
    assert generate(engine) == first

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Targets, "settle", lambda _: 1 / 0)
        assert "will not run until one succeeds" in failure(steps[1])
    for entry in ("forward", "compute_logits"):
        with pytest.raises(RuntimeError, match="mixture of two versions"):
            engine.apply_model(lambda model, entry=entry: getattr(model, entry)(None))

    sender.servers = []
    sender.send(steps[2])  # The server misses this one.
    sender.servers = [engine]
    sender.send(steps[3])
    return generate(engine)


def test_a_failed_update_never_leaves_a_mixture_serving(tmp_path):
    folder = save_model(tmp_path / "model", "qwen2")
    assert in_a_process(fail_in_every_way, folder) == expected_after(folder, 4)
