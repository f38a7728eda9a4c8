"""The manual's pages, and the fenced blocks in them.

A fence names its language, and may add one of these:

    file=NAME   The block is saved under that name, for a later block of the page to use.
    from=PATH   The block quotes that file of the repository. A line of "..." skips some.
    by=PATH     That test runs the block itself, and takes it from the page with `blocks`.
"""

import dataclasses
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
FENCED = re.compile(r"^[ >]*(`{3,}|~{3,})([^\n]*)\n(.*?)^[ >]*\1$", re.M | re.S)


@dataclasses.dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    options: dict
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(page):
    text, found = (ROOT / page).read_text(), []
    for match in FENCED.finditer(text):
        language, *options = match[2].split() or [""]
        line = text.count("\n", 0, match.start()) + 1
        options = dict(option.partition("=")[::2] for option in options)
        found.append(Block(page, line, language, options, textwrap.dedent(match[3])))
    return found


def prose(page):
    return FENCED.sub("", (ROOT / page).read_text())


_PIECE = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#[^\n]*|[^\n]"""


def commands(code):
    """A shell block's commands, less comments. Quotes and backslashes carry one over lines."""
    found = []
    for line in re.findall(f"(?:{_PIECE})+", code, re.S):
        pieces = re.findall(_PIECE, line, re.S)
        kept = (piece for piece in pieces if not re.fullmatch(r"\\\n|#.+", piece))
        found.append("".join(kept).strip())
    return [command for command in found if command]
