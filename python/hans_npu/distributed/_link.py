"""The ranks of one transfer, and the calls of `torch.distributed` that join them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import distributed as dist

from hans_npu._core import CorruptDataError

# A verdict is 0, or one of these plus the rank that failed.
_REFUSED, _DAMAGED = 1 << 28, 1 << 29
# Apart from the tags that programs use, since a broadcast has none of its own.
_CATCH_UP_TAG = 0x484E5355


class Link(ABC):
    def __init__(self, peer: int, group: Any, timeout: timedelta | None) -> None:
        if dist.get_rank(group) < 0:
            raise ValueError(f"this process, rank {dist.get_rank()}, is not in the group")
        if peer not in dist.get_process_group_ranks(group or dist.group.WORLD):
            raise ValueError(f"rank {peer!r} is not in the group")
        if timeout is not None and timeout < timedelta(milliseconds=1):
            raise ValueError(f"timeout must be at least a millisecond, not {timeout}")
        self.peer, self.group, self._timeout = peer, group, timeout
        self.device = torch.device("npu" if "hccl" in dist.get_backend_config(group) else "cpu")

    @abstractmethod
    def post(self, message: torch.Tensor) -> Any:
        """Start moving a message from the sender into the receivers' tensors of the same size."""

    @abstractmethod
    def _share(self, verdict: torch.Tensor) -> Any:
        """Start giving every rank the greatest that any receiver has of each number."""

    def catching_up(self, missed: Sequence[int], chunks: int) -> tuple["Link | None", list[int]]:
        """The chunks that any receiver missed, and a link if this rank is to send or take them."""
        ranks = dist.get_process_group_ranks(self.group or dist.group.WORLD)
        flags = torch.zeros(chunks + len(ranks), dtype=torch.int32, device="cpu")
        if missed:
            flags[[*missed, chunks + ranks.index(dist.get_rank())]] = 1
        flags = flags.to(self.device)
        self.wait(self._share(flags))
        raised = [at for at, flag in enumerate(flags.tolist()) if flag]
        behind = [ranks[at - chunks] for at in raised if at >= chunks]
        return self._link_to(behind) if behind else None, raised[: len(raised) - len(behind)]

    def _link_to(self, behind: list[int]) -> "Link | None":
        return self

    def wait(self, work: Any) -> None:
        work.wait(*(() if self._timeout is None else (self._timeout,)))

    def agree(self, error: Exception | None = None) -> None:
        """Raise on all ranks if one has an error, so that they stay in step."""
        kind = _DAMAGED if isinstance(error, CorruptDataError) else _REFUSED
        own = 0 if error is None else kind + dist.get_rank()
        verdict = torch.tensor([own], dtype=torch.int32, device=self.device)
        self.wait(self._share(verdict))
        if error is not None:
            raise error
        if (worst := int(verdict)) >= _DAMAGED:
            raise CorruptDataError(f"rank {worst - _DAMAGED} received damaged data")
        if worst:
            raise ValueError(f"rank {worst - _REFUSED} refused the tensors: its error says why")


class Pair(Link):
    def __init__(
        self, peer: int, group: Any, timeout: timedelta | None, tag: int, sending: bool
    ) -> None:
        super().__init__(peer, group, timeout)
        if peer == dist.get_rank():
            raise ValueError(f"rank {peer} cannot be its own peer")
        self._tag = tag
        self._forth: Any = dist.isend if sending else dist.irecv
        self._back: Any = dist.irecv if sending else dist.isend

    def post(self, message: torch.Tensor) -> Any:
        return self._forth(message, self.peer, self.group, self._tag)

    def _share(self, verdict: torch.Tensor) -> Any:
        return self._back(verdict, self.peer, self.group, self._tag)


class Broadcast(Link):
    def post(self, message: torch.Tensor) -> Any:
        return dist.broadcast(message, self.peer, self.group, async_op=True)

    def _share(self, verdict: torch.Tensor) -> Any:
        return dist.all_reduce(verdict, dist.ReduceOp.MAX, self.group, async_op=True)

    def _link_to(self, behind: list[int]) -> Link | None:
        if len(behind) == dist.get_world_size(self.group) - 1:
            return self
        if dist.get_rank() == self.peer:
            return Fan(behind, self.group, self._timeout)
        if dist.get_rank() in behind:
            return Pair(self.peer, self.group, self._timeout, _CATCH_UP_TAG, sending=False)
        return None


class Fan(Link):
    """The sending end of a pair with each of several ranks, while the others carry on."""

    def __init__(self, peers: list[int], group: Any, timeout: timedelta | None) -> None:
        super().__init__(peers[0], group, timeout)
        self._pairs = [Pair(peer, group, timeout, _CATCH_UP_TAG, sending=True) for peer in peers]

    def post(self, message: torch.Tensor) -> Any:
        return [pair.post(message) for pair in self._pairs]

    def wait(self, work: Any) -> None:
        for each in work:
            super().wait(each)

    def _share(self, verdict: torch.Tensor) -> Any:
        verdicts = [torch.empty_like(verdict) for _ in self._pairs]
        self.wait([pair._share(own) for pair, own in zip(self._pairs, verdicts, strict=True)])
        verdict.fill_(max(map(int, verdicts)))
        return []
