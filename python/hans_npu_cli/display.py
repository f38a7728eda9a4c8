"""Text for people. Names come from files, so none may act on the terminal."""

import contextlib
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

from rich import progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.filesize import decimal as size

__all__ = ["progress_bar", "say", "share", "size", "table"]

_GAP = "  "
_CUT = ".."
_WORD = re.compile(r"(?<![^.])([a-z])[a-z_]+(?=\.[^.]*\.)")  # But the last two of a dotted name.
_MOST_INITIALS = 12
_WIDEST = 200  # That a column is padded to.
_NARROWEST = 14  # That a column of text is cut to.


def say(line: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    print(_inert(line, file), file=file)


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, fit: bool = False
) -> None:
    """The first `left` columns are text and the rest figures. Nothing is wrapped.

    With `fit`, text is shortened where a line would be wider than the terminal.
    """
    lines = [[_inert(cell, sys.stdout) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    widths = [min(width, _WIDEST) for width in widths]
    if fit:
        widths = _narrowed(widths, left, shutil.get_terminal_size().columns)
    say()
    for line in lines:
        cells = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            cell = _shortened(cell, width) if fit else cell
            gap = " " * (width - cell_len(cell))
            cells.append(cell + gap if column < left else gap + cell)
        say(_GAP.join(cells).rstrip())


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


def _narrowed(widths: list[int], left: int, columns: int) -> list[int]:
    """The first column, which tells the rows apart, is the last to lose anything."""
    widths = list(widths)
    for column in reversed(range(left)):
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - columns
        widths[column] -= max(0, min(excess, widths[column] - _NARROWEST))
    return widths


def _shortened(text: str, width: int) -> str:
    """Names differ in their numbers and towards their ends, so the first words become initials."""
    for _ in range(_MOST_INITIALS):
        if cell_len(text) <= width:
            return text
        text = _WORD.sub(r"\1", text, count=1)
    start = (width - len(_CUT)) // 3
    end = width - len(_CUT) - start
    return (
        set_cell_size(text[:width], start)
        + _CUT
        + set_cell_size(text[: -width - 1 : -1], end)[::-1]
    )


def _inert(text: str, file: TextIO) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = file.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
