"""A tensor that grows along its tokens, all but the newest of them held compressed."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import torch

from hans_npu._codecs.dense_table import fit_table
from hans_npu._runtime.backend import kernels_for, plain
from hans_npu._runtime.lasting import lasting_block, tensor_over
from hans_npu._runtime.recycler import Recycler
from hans_npu._runtime.status import Statuses
from hans_npu.compressed import CompressedTensor, compress, decode_into

# A device encodes into worst-case buffers. Past this much of them, waiting beats holding more.
MOST_UNTRIMMED_BYTES = 64 << 20


class Page(CompressedTensor):
    """A CompressedTensor of which there are very many, made among large temporaries.

    On the host it holds only a block of the lasting heap, and makes `payload` when asked: even
    a tensor's few hundred bytes of bookkeeping can pin a hole in malloc's heap.
    """

    __slots__ = ("_held",)

    @classmethod
    def of(cls, c: CompressedTensor) -> "Page":
        return cls(c.payload, c.shape, c.dtype, c.codec)

    @property
    def payload(self) -> torch.Tensor:
        return self._held if isinstance(self._held, torch.Tensor) else tensor_over(self._held)

    @payload.setter
    def payload(self, payload: torch.Tensor) -> None:
        self._held = lasting_block(payload.numpy()) if payload.is_cpu else payload

    def __reduce__(self) -> tuple[Any, ...]:
        return Page, super().__reduce__()[1]


class PageCoder:
    """Codes the pages of many tensors, and waits for a device only when it settles."""

    def __init__(self, page_tokens: int, on_host: bool) -> None:
        if not isinstance(page_tokens, int) or page_tokens < 1:
            raise ValueError(f"page_tokens must be a positive integer, not {page_tokens!r}")
        self.page_tokens, self.on_host = page_tokens, on_host
        self.temporaries = Recycler()
        self._statuses = Statuses()
        self._untrimmed: list[tuple[Page, torch.Tensor]] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"temporaries": Recycler()} | state)  # The first release had none.

    def encode(self, pieces: Sequence[torch.Tensor], table: torch.Tensor) -> list[Page]:
        if kernels_for(table) is None:
            return [Page.of(c) for c in compress(pieces, table=table)]
        pages = []
        for piece in pieces:
            stream, size = torch.ops.hans.dense_encode(piece, table)
            pages.append(Page(stream, piece.shape, piece.dtype))
            self._untrimmed.append((pages[-1], size))
        if sum(page.nbytes for page, _ in self._untrimmed) > MOST_UNTRIMMED_BYTES:
            self.settle()
        return pages

    def decode(self, pages: Sequence[Page], out: torch.Tensor) -> None:
        """Fill the contiguous `out` with the pages, one after another."""
        parts = out.view(-1).split([page.numel() for page in pages])
        status = self._statuses.beside(out)
        if status is None:
            decode_into(pages, parts)
            return
        for page, part in zip(pages, parts, strict=True):
            stream = page.payload.to(out.device, non_blocking=True)
            torch.ops.hans.dense_decode.out(stream, out=part, status=status)

    def settle(self) -> None:
        """Cut the new pages to size, and raise if any page was found damaged."""
        self.temporaries.clear()
        by_device = collections.defaultdict(list)
        while self._untrimmed:
            page, size = self._untrimmed.pop()
            by_device[page.device].append((page, size))
        for device, entries in by_device.items():
            sizes = torch.stack([size for _, size in entries]).tolist()
            for (page, _), used in zip(entries, sizes, strict=True):
                page.payload = page.payload[:used].to("cpu" if self.on_host else device, copy=True)
        self._statuses.check()


class PagedTensor:
    """Of shape (batch, ..., tokens, width), whatever lies between.

    A page holds some tokens of one sequence and never changes, so beams share their common past.
    It has a row for each token, which gives every channel of every head an offset in the table.
    """

    def __init__(self, like: torch.Tensor, coder: PageCoder) -> None:
        if like.dim() < 3:
            raise ValueError(
                f"states must have the shape (batch, ..., tokens, width), not {tuple(like.shape)}"
            )
        self._coder = coder
        self._table: torch.Tensor | None = None
        self._sequences: list[list[Page]] = [[] for _ in range(len(like))]
        self._sealed_tokens = 0
        self._tail = like.new_empty((*like.shape[:-2], 0, like.shape[-1]))

    @property
    def batch(self) -> int:
        return len(self._tail)

    @property
    def tokens(self) -> int:
        return self._sealed_tokens + self._tail.shape[-2]

    @property
    def nbytes(self) -> int:
        pages = {page for sequence in self._sequences for page in sequence}
        table = 0 if self._table is None else self._table.nbytes
        return sum(page.nbytes for page in pages) + table + self._tail.nbytes

    def whole(self) -> torch.Tensor:
        return self._with_pages(self._tail)

    def extend(self, states: torch.Tensor) -> torch.Tensor:
        """Add `states`, and return the whole. Gradients reach `states`, but no earlier tokens."""
        if states.dtype != self._tail.dtype:
            raise ValueError(f"the cache holds {self._tail.dtype}, and cannot add {states.dtype}")
        recent = torch.cat([self._tail, states], dim=-2)
        whole = self._with_pages(recent)
        self._keep(recent.detach())
        return whole

    def truncate(self, tokens: int) -> None:
        """Keep the first `tokens`."""
        recent = self._tail
        if tokens < self._sealed_tokens:
            pages, start = len(self._sequences[0]), self._sealed_tokens
            while start > tokens:
                pages -= 1
                start -= len(self._sequences[0][pages])
            recent = self._decode(pages, self._sealed_tokens - start)
            self._sequences = [sequence[:pages] for sequence in self._sequences]
            self._sealed_tokens = start
        kept = recent[..., : tokens - self._sealed_tokens, :]
        self._keep(kept.clone(memory_format=torch.contiguous_format))

    def select(self, rows: list[int], index: torch.Tensor) -> None:
        """Keep these sequences. `index` is `rows` as a tensor, best on the device already."""
        self._tail = self._tail.index_select(0, index.to(self._tail.device))
        self._sequences = [list(self._sequences[row]) for row in rows]

    def _with_pages(self, recent: torch.Tensor) -> torch.Tensor:
        if not self._sealed_tokens:
            return recent
        *outer, tokens, width = recent.shape
        whole = self._coder.temporaries.empty((*outer, self._sealed_tokens + tokens, width), recent)
        whole[..., : self._sealed_tokens, :] = self._decode(0, self._sealed_tokens)
        whole[..., self._sealed_tokens :, :] = recent
        return whole

    def _decode(self, first_page: int, tokens: int) -> torch.Tensor:
        batch, *between, _, width = self._tail.shape
        out = self._coder.temporaries.empty((batch, tokens, *between, width), self._tail)
        self._coder.decode([page for pages in self._sequences for page in pages[first_page:]], out)
        return out.movedim(1, -2)

    def _keep(self, recent: torch.Tensor) -> None:
        """All that fills pages is sealed as one, since a page costs a call at every step."""
        tokens = recent.shape[-2] - recent.shape[-2] % self._coder.page_tokens
        if not tokens or not recent.numel():
            self._tail = recent
            return
        rows = plain(recent)[..., :tokens, :].movedim(-2, 1).contiguous()
        rows = rows.view(len(rows), tokens, math.prod(rows.shape[2:]))
        if self._table is None:
            self._table = fit_table(rows)
        pages = self._coder.encode(rows.unbind(), self._table)
        for sequence, page in zip(self._sequences, pages, strict=True):
            sequence.append(page)
        self._sealed_tokens += tokens
        self._tail = recent[..., tokens:, :].clone(memory_format=torch.contiguous_format)
