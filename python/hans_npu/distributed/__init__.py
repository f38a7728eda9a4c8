"""Compressed `send`, `recv` and `broadcast` on `torch.distributed`. See docs/updates.md."""

from hans_npu.distributed._transfer import broadcast, recv, send

__all__ = ["broadcast", "recv", "send"]
