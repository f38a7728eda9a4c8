"""A rank's KV cache as rows, one for each block, whatever the layout of its tensors."""

import math
from collections.abc import Mapping, Sequence

import torch

from hans_npu._runtime import ties
from hans_npu._runtime.memory import as_integers, copy_bits, empty

Layer = torch.Tensor | Sequence[torch.Tensor | None]


class Caches:
    """A block is a row of each of several *parts*: one for each dtype that the cache holds."""

    def __init__(
        self, layers: Mapping[str, Layer], blocks: int, page_bytes: Mapping[str, int]
    ) -> None:
        """`page_bytes` is what vLLM says that a block of each layer takes."""
        self._views: dict[torch.dtype, list[torch.Tensor]] = {}
        self.layout: list[object] = []
        seen = set()
        for name in sorted(layers):
            given = layers[name]
            tensors = [given] if isinstance(given, torch.Tensor) else given
            views = [_by_block(name, x, blocks) for x in tensors if x is not None and x.numel()]
            size = sum(view.nbytes for view in views) // blocks
            if size != page_bytes.get(name, size):
                raise ValueError(
                    f"HansConnector does not know the KV cache of {name}: a block has {size} bytes "
                    f"in its tensors, and {page_bytes[name]} by vLLM's count"
                )
            for view in views:
                # Layers may share a cache.
                if ties.identity(view) not in seen:
                    seen.add(ties.identity(view))
                    self._views.setdefault(view.dtype, []).append(as_integers(view))
                    self.layout.append((name, str(view.dtype), tuple(view.shape[1:])))
        if not seen:
            raise ValueError("HansConnector needs a model that has a KV cache")
        self.device = next(iter(self._views.values()))[0].device
        # For each dtype, the values that each of its tensors has in a block.
        self.widths = {
            dtype: [math.prod(view.shape[1:]) for view in views]
            for dtype, views in self._views.items()
        }
        self.block_bytes = sum(d.itemsize * sum(widths) for d, widths in self.widths.items())

    def empty(self, count: int) -> list[torch.Tensor]:
        return [empty((count, sum(w)), dtype, self.device) for dtype, w in self.widths.items()]

    def gather(self, ids: list[int]) -> list[torch.Tensor]:
        """A copy of these blocks, with one gather for each of the cache's tensors."""
        index = torch.tensor(ids, dtype=torch.int64, device="cpu").to(
            self.device, non_blocking=True
        )
        parts = self.empty(len(ids))
        for view, columns in self._beside(parts):
            copy_bits(columns, view.index_select(0, index))
        return parts

    def scatter(self, parts: list[torch.Tensor], ids: list[int]) -> None:
        index = torch.tensor(ids, dtype=torch.int64, device="cpu").to(
            self.device, non_blocking=True
        )
        for view, columns in self._beside(parts):
            view[index] = columns

    def _beside(self, parts: list[torch.Tensor]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [
            (view, columns.unflatten(1, view.shape[1:]))
            for (dtype, views), part in zip(self._views.items(), parts, strict=True)
            for view, columns in zip(
                views, as_integers(part).split(self.widths[dtype], dim=1), strict=True
            )
        ]


def _by_block(name: str, tensor: torch.Tensor, blocks: int) -> torch.Tensor:
    """Blocks come first, or after a dimension for K and V. A backend may cut each in several."""
    axis = 1 if tensor.dim() > 1 and len(tensor) == 2 and blocks > 2 else 0
    if tensor.dim() == 0 or tensor.shape[axis] % blocks or (blocks <= 2 and len(tensor) == 2):
        raise ValueError(
            f"HansConnector cannot find {blocks} blocks in the KV cache of {name}, "
            f"whose shape is {tuple(tensor.shape)}"
        )
    view = tensor.unflatten(axis, (blocks, -1)).movedim(axis, 0)
    return view.squeeze(tuple(at for at in range(1, view.dim()) if view.shape[at] == 1))
