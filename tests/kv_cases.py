"""The connector's two halves, joined as vLLM joins them, over caches that the tests fill."""

import functools
import types

import torch

from hans_npu.integrations.vllm.kv._caches import Caches
from hans_npu.integrations.vllm.kv._coder import Coder
from hans_npu.integrations.vllm.kv._messages import Answers
from hans_npu.integrations.vllm.kv._options import Options
from hans_npu.integrations.vllm.kv._scheduler import Scheduler
from hans_npu.integrations.vllm.kv._worker import Worker

BLOCKS, TOKENS = 12, 4


def request(tokens, name="r", **fields):
    plain = {
        "num_computed_tokens": 0,
        "num_preemptions": 0,
        "cache_salt": None,
        "lora_request": None,
        "mm_features": [],
        "prompt_embeds": None,
        "resumable": False,
        "skip_reading_prefix_cache": False,
    }
    tokens = list(tokens)
    return types.SimpleNamespace(
        request_id=name, all_token_ids=tokens, num_tokens=len(tokens), **plain | fields
    )


def small_cache(seed):
    values = torch.randn(BLOCKS, 2, TOKENS, 64, generator=torch.Generator().manual_seed(seed))
    return {"layer": values.bfloat16()}


class Engine:
    def __init__(self, layers=None, model="model", layout="layout", **options):
        self.layers = layers or [small_cache(0)]
        self.scheduler = Scheduler(model, len(self.layers), TOKENS, BLOCKS, saves=True)
        caches = [Caches(each, BLOCKS, {}) for each in self.layers]
        self.workers = [
            Worker(rank, layout, cache, Coder(cache), Options.of(options))
            for rank, cache in enumerate(caches)
        ]
        self.places, self.failed = {}, set()

    def step(self, scheduled=None):
        orders = self.scheduler.orders(scheduled or {}, self.places)
        for worker in self.workers:
            worker.start_loads(orders)
            worker.save(orders)
            worker.flush()
            self.failed |= worker.finished_loads(True)[1]
        answers = [worker.answer(orders) for worker in self.workers]
        self.scheduler.hear(functools.reduce(Answers.aggregate, answers))

    def loadable(self, request, held=0):
        for _ in range(5):
            if (tokens := self.scheduler.loadable_tokens(request, held)) is not None:
                return tokens
            self.step()
        raise AssertionError("the scheduler never answered")

    def admit(self, request, ids, held=0):
        tokens = self.loadable(request, held)
        self.places[request.request_id] = list(ids)
        self.scheduler.admit(request, list(ids), tokens)
        self.step()
        request.num_computed_tokens = held + tokens
        return tokens

    def serve(self, request, ids, held=0):
        """Returns the tokens that it was to load."""
        tokens = self.admit(request, ids, held)
        self.step({request.request_id: request.num_tokens - request.num_computed_tokens})
        self.scheduler.finish(request)
        self.step()
        return tokens

    def stored(self, tokens, **fields):
        probe = request(tokens, "probe", **fields)
        found = self.loadable(probe)
        self.scheduler.finish(probe)
        return found

    def counts(self):
        return self.workers[0].counts.take()
