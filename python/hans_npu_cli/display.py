"""Text for people. Names come from files, so none may act on the terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

from rich import progress
from rich.cells import cell_len
from rich.console import Console
from rich.filesize import decimal as size

__all__ = ["progress_bar", "say", "share", "size", "table"]


def say(line: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    print(_inert(line).encode(encoding, "backslashreplace").decode(encoding), file=file)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are text and the rest figures. Nothing is wrapped or cut."""
    lines = [[_inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    say()
    for line in lines:
        cells = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            cells.append(cell + gap if column < left else gap + cell)
        say("  ".join(cells).rstrip())


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with progress.Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)


def _inert(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
