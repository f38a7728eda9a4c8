"""How `group_sizes` shares the rows of x among a grouped product's matrices."""

import torch


def require_groups(x: torch.Tensor, sizes: torch.Tensor) -> None:
    if x.dim() != 2:
        raise ValueError(f"x must be a matrix, not of shape {tuple(x.shape)}")
    if sizes.dtype not in (torch.int32, torch.int64) or sizes.dim() != 1 or sizes.numel() == 0:
        raise ValueError(
            "group_sizes must be a row of int32 or int64 with at least one group, "
            f"not {sizes.dtype} of shape {tuple(sizes.shape)}"
        )


def chosen_groups(sizes: torch.Tensor, batch: int) -> list[tuple[int, slice]]:
    """Each group that has rows of x, and which. This reads the sizes back from a device."""
    groups, taken = [], 0
    for group, size in enumerate(sizes.tolist()):
        if not 0 <= size <= batch - taken:
            raise ValueError(
                f"group_sizes must not be negative, nor add up to more than the {batch} rows of x"
            )
        if size:
            groups.append((group, slice(taken, taken + size)))
        taken += size
    return groups
