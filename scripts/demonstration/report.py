"""Text that fits 80 columns, and the check behind each claim of "every bit"."""

import sys
import textwrap

import torch

from hans_npu_cli.display import say

COLUMNS = 80


def tell(text: str = "", indent: str = "") -> None:
    lines = textwrap.wrap(
        text, COLUMNS, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    for line in lines or [""]:
        say(line)
    sys.stdout.flush()


def heading(title: str) -> None:
    tell()
    tell(f"== {title} ".ljust(COLUMNS, "="))


def require_same(got: torch.Tensor, expected: torch.Tensor) -> None:
    if not torch.equal(*(x.reshape(-1).view(torch.uint8) for x in (got, expected))):
        sys.exit("FAILED: the bits differ")
