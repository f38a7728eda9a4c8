"""The ranks of one transfer, and the calls of `torch.distributed` that join them."""

from abc import ABC, abstractmethod
from datetime import timedelta
from typing import Any

import torch
from torch import distributed as dist

from hans_npu._core import CorruptDataError

# A verdict is 0, or one of these plus the rank that failed.
_REFUSED, _DAMAGED = 1 << 28, 1 << 29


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
        """Start giving every rank the receivers' worst verdict."""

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
