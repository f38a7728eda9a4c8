"""Run by the vllm_updates suite, in an environment that has vLLM: a trainer and a real engine."""

import functools
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from typing import Any

import torch
import vllm
from vllm.distributed.weight_transfer import WeightTransferEngineFactory
from vllm.model_executor.model_loader import reload

from benchmarks import updates
from benchmarks.bench_distributed import limit_links
from benchmarks.bench_vllm import SETTINGS
from benchmarks.harness import at_least, print_table, race
from benchmarks.models import SMOLLM2
from hans_npu.integrations.vllm.updates import WeightSender
from hans_npu.integrations.vllm.updates._engine import DeltaEngine, UpdateInfo

STEPS = 20
TARGETS = {1: 10, 10: 2}  # For each rate of the link, in Gbit/s.
FUSED = {"qkv_proj": ("q_proj", "k_proj", "v_proj"), "gate_up_proj": ("gate_proj", "up_proj")}


class EitherEngine(DeltaEngine):
    """Without a token, it takes plain tensors and reloads each as it arrives, as vLLM's own do."""

    layout: updates.Weights

    def receive_weights(self, update_info: UpdateInfo, load_weights: Any = None) -> None:
        if update_info.token:
            return super().receive_weights(update_info)
        with socket.create_connection((update_info.host, update_info.port)) as connection:
            reload.initialize_layerwise_reload(self.model)
            self.model.load_weights(self._arriving(connection))
            reload.finalize_layerwise_reload(self.model, self.model_config)

    def _arriving(self, connection: socket.socket) -> Iterator[tuple[str, torch.Tensor]]:
        for name, like in self.layout.items():
            x = torch.empty_like(like)
            assert connection.recv_into(_bytes(x), 0, socket.MSG_WAITALL) == x.nbytes
            yield name, x


def _bytes(x: torch.Tensor) -> memoryview:
    return x.view(-1).view(torch.uint8).numpy().data


def send_plainly(engine: Any, listener: socket.socket, weights: updates.Weights) -> None:
    def serve() -> None:
        with listener.accept()[0] as connection:
            for x in weights.values():
                connection.sendall(_bytes(x))

    EitherEngine.layout = weights
    host, port = listener.getsockname()
    sending = threading.Thread(target=serve)
    sending.start()
    engine.start_weight_update()
    engine.update_weights({"update_info": {"host": host, "port": port, "token": "", "timeout": 0}})
    engine.finish_weight_update()
    sending.join()


def require_served(weights: updates.Weights, model: Any) -> None:
    """A packed weight is read back by multiplying the identity by it, which is exact but for -0."""
    for name, layer in model.named_modules():
        if (served := getattr(layer, "weight", None)) is None:
            continue
        stem, _, last = name.rpartition(".")
        names = [f"{stem}.{part}" for part in FUSED.get(last, [last])]
        names = ["model.embed_tokens"] if name == "lm_head" else names
        expected = torch.cat([weights[f"{each}.weight"] for each in names])
        if not served.numel() or name == "lm_head":
            served = layer.cpu_linear(torch.eye(expected.shape[1]).bfloat16(), served, None).t()
            expected = expected + 0
        if not torch.equal(served.view(torch.int16), expected.view(torch.int16)):
            raise AssertionError(f"the engine's {name} is not the trainer's")


def compare(engine: Any, sender: WeightSender, versions: list[updates.Weights]) -> None:
    turns, rows = itertools.cycle(versions), []
    size = sum(x.nbytes for x in versions[0].values())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for gigabits, target in TARGETS.items():
            limit_links(gigabits)
            # Not in turns: after plain weights, the first delta would be from another base.
            plain = race({"": functools.partial(send_plainly, engine, listener, versions[0])}, 3)
            ours = race({"": lambda: sender.send(next(turns))}, 7)
            times = size * 8e-9 / gigabits, plain[""], ours[""]
            ratio = at_least(plain[""] / ours[""], target)
            rows.append([f"{gigabits} Gbit/s", *(f"{time * 1e3:.0f}" for time in times), ratio])
    print_table(
        f"One update of SmolLM2-135M in vLLM {vllm.__version__}, {torch.get_num_threads()} threads",
        ["Link", "Plain bytes at that rate, ms", "Plain update, ms", "Deltas, ms", "Faster by"],
        rows,
    )


def main() -> None:
    os.environ |= SETTINGS
    torch.compiler.set_stance("force_eager")
    WeightTransferEngineFactory.register_engine("either", EitherEngine)
    engine = vllm.LLM(
        SMOLLM2,
        enforce_eager=True,
        max_model_len=128,
        kv_cache_memory_bytes=16 << 20,
        weight_transfer_config={"backend": "either"},
    )
    with WeightSender(engine, host="127.0.0.1") as sender:
        versions: list[updates.Weights] = []
        sent = []
        for weights in itertools.islice(updates.smollm2_steps(1e-6, tokens=16), 1 + STEPS):
            sent.append(sender.send(weights))
            versions = [*versions[-1:], weights]
        engine.apply_model(functools.partial(require_served, versions[-1]))
        print(
            f"\nAfter {STEPS} AdamW steps the engine has the trainer's weights. The first update "
            f"took {sent[0] / 1e6:.0f} MB, and each step {sum(sent[1:]) / STEPS / 1e6:.2f} MB."
        )
        compare(engine, sender, versions)


if __name__ == "__main__":
    main()
