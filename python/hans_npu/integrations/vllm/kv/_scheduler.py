"""The scheduler's half: it makes keys, and says which blocks to look up, load and save.

It keeps no index. It asks the ranks about each new request, which waits a step for their answer.
"""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

from hans_npu.integrations.vllm.kv._keys import Adapters, Chain, digest, unshared
from hans_npu.integrations.vllm.kv._messages import Answers, Blocks, Orders, Rank


@dataclasses.dataclass
class _Progress:
    request: Any
    chain: Chain | None = None  # None where its blocks cannot be identified.
    preemptions: int = 0
    lookup: int | None = None
    first_asked: int = 0
    stored: int | None = None  # Where the stored blocks end, once the ranks have answered.
    held: int | None = None  # The tokens that vLLM itself had when it last asked.
    admitted: bool = False
    sound: bool = True  # Whether all its blocks are from the present weights.
    saved: int = 0


class Scheduler:
    def __init__(
        self, model: str, ranks: int, block_tokens: int, cache_blocks: int, saves: bool
    ) -> None:
        self._model, self._rank_count, self._saves = model, ranks, saves
        self._block_tokens, self._cache_blocks = block_tokens, cache_blocks
        self._ranks: dict[int, Rank] = {}
        self._root: bytes | None = None
        self._adapters = Adapters()
        self._requests: dict[str, _Progress] = {}
        self._lookups: dict[int, _Progress] = {}
        self._numbers = itertools.count()
        # Places in vLLM's cache that may hold what earlier weights computed.
        self._stale: set[int] = set()
        self._orders = Orders()

    def loadable_tokens(self, request: Any, held: int) -> int | None:
        """Beyond the `held` that vLLM has. None until the ranks have answered."""
        if self._root is None:
            return None
        progress = self._progress(request)
        progress.held = held
        # The last token is always computed, for its logits.
        first, end = held // self._block_tokens, (request.num_tokens - 1) // self._block_tokens
        # One that was admitted and is here again has failed to load, and must not try for ever.
        if progress.chain is None or progress.admitted or request.skip_reading_prefix_cache:
            return 0
        if first >= end or held % self._block_tokens:
            return 0
        if progress.lookup is None or first < progress.first_asked:
            self._lookups.pop(progress.lookup, None)  # type: ignore[arg-type]
            progress.lookup, progress.first_asked = next(self._numbers), first
            progress.stored = None
            self._lookups[progress.lookup] = progress
            self._orders.lookups[progress.lookup] = progress.chain.keys(first, end)
        if progress.stored is None:
            return None
        return max(progress.stored - first, 0) * self._block_tokens

    def admit(self, request: Any, ids: list[int], tokens_to_load: int) -> None:
        """vLLM has given the request these blocks."""
        progress = self._progress(request)
        held, progress.held, progress.admitted = progress.held, None, True
        if held is None:
            return  # Its load has ended, and it keeps the blocks that it had.
        first = -(-held // self._block_tokens)
        progress.sound = progress.sound and self._stale.isdisjoint(ids[:first])
        if tokens_to_load and progress.chain is not None:
            end = first + tokens_to_load // self._block_tokens
            blocks = Blocks(progress.chain.keys(first, end), ids[first:end])
            self._orders.loads[request.request_id] = blocks

    def orders(self, scheduled: Mapping[str, int], places: Mapping[str, list[int]]) -> Orders:
        """For a step that computes so many tokens of each request, whose blocks are at `places`."""
        orders, self._orders = self._orders, Orders()
        orders.ranks, orders.idle = dict(self._ranks), not scheduled
        for name, tokens in scheduled.items():
            progress = self._requests[name]
            request = progress.request
            # Tokens past those that are known are drafts, or have yet to be sampled.
            known = min(request.num_computed_tokens + tokens, request.num_tokens)
            first, end = progress.saved, known // self._block_tokens
            if not progress.sound:
                self._stale.update(places[name])
            elif first < end:
                ids, progress.saved = places[name][first:end], end
                self._stale.difference_update(ids)
                if self._saves and progress.chain is not None:
                    orders.saves.append(Blocks(progress.chain.keys(first, end), ids))
        return orders

    def hear(self, answers: Answers) -> None:
        for lookup, found in answers.found.items():
            if progress := self._lookups.pop(lookup, None):
                progress.stored = progress.first_asked + found
        if self._ranks | answers.changed == self._ranks:
            return
        self._ranks |= answers.changed
        if any(rank.updates for rank in self._ranks.values()):
            self.forget()
        else:
            self._make_root()

    def forget(self) -> None:
        """The weights may have changed: no block so far is loaded or saved again."""
        self._model = unshared()
        self._stale = set(range(self._cache_blocks))
        self._lookups.clear()
        for name, progress in list(self._requests.items()):
            if progress.admitted:
                progress.sound, progress.chain = False, None
            else:
                del self._requests[name]
        self._make_root()

    def finish(self, request: Any) -> None:
        progress = self._requests.pop(request.request_id, None)
        if progress is None:
            return
        self._lookups.pop(progress.lookup, None)  # type: ignore[arg-type]
        if progress.chain is not None:
            # A prefix's start counts as the most recent, since the rest is useless without it.
            self._orders.used += reversed(progress.chain.keys(0, progress.saved))

    def _make_root(self) -> None:
        if len(self._ranks) == self._rank_count:
            layouts = [self._ranks[number].layout for number in sorted(self._ranks)]
            self._root = digest(self._model, self._block_tokens, layouts)

    def _progress(self, request: Any) -> _Progress:
        """A preempted request starts afresh."""
        progress = self._requests.get(request.request_id)
        if progress is None or progress.preemptions != request.num_preemptions:
            self.finish(request)
            progress = _Progress(request, self._chain(request), request.num_preemptions)
            self._requests[request.request_id] = progress
        return progress

    def _chain(self, request: Any) -> Chain | None:
        adapter = self._adapters.identity(request.lora_request) if request.lora_request else ""
        # A streaming request's tokens can be rewritten.
        if self._root is None or adapter is None or request.resumable:
            return None
        return Chain(self._root, request, adapter, self._block_tokens)
