"""Decides where each example runs. One that would run nowhere is an error."""

import dataclasses
import enum
import re

from manual.elsewhere import NOT_RUN, RUN_BY, WORKFLOW
from manual.pages import ROOT, Block, blocks, commands


class Needs(enum.Enum):
    NOTHING = "test_examples.py"
    CARD = "test_examples.py, on a card or under scripts/check-npu-module --suite"
    VLLM = "tests/vllm_engine/manual_cases.py, under scripts/check-vllm"


# No other program is started, so that a new page cannot install or fetch anything by accident.
_PROGRAMS = {
    Needs.NOTHING: r"hans-npu|torchrun|python(?! -m (pip|venv|pytest))"
    r"|cat|cmp|cp|diff|du|echo|ls|mkdir|mv|sha256sum",
    Needs.VLLM: r"vllm serve|curl",
}
_IN_PYTHON = {
    Needs.VLLM: r"^\s*(import (.*, )?|from (\S*\.)?)vllm\b",
    Needs.CARD: r"""torch[._]npu|\.npu\(|["']npu(:\d+)?["']""",
}
ASSIGNMENTS = r"(?:\w+=\S* +)*"


@dataclasses.dataclass(frozen=True)
class Step:
    """A whole block, or one command of a shell block."""

    block: Block
    code: str
    needs: Needs = Needs.NOTHING


class UnrunError(Exception):
    pass


def steps(page):
    found = blocks(page)
    return [step for index, each in enumerate(found) for step in _steps(each, found[index + 1 :])]


def pages_needing(needs, pages):
    """A page with a block that nothing runs is kept, so that it fails as a test does."""

    def has_step(page):
        try:
            return any(step.needs is needs for step in steps(page))
        except UnrunError:
            return needs is Needs.NOTHING

    return [page for page in pages if has_step(page)]


def _steps(block, later):
    options = block.options
    if set(options) - {"file", "from", "by"}:
        raise UnrunError(f"{block}: a fence takes file=, from= or by=, not {options}")
    if "file" in options:
        if not any(options["file"] in each.code for each in later if each.language != "text"):
            raise UnrunError(f"{block}: no later example uses {options['file']}")
        return [Step(block, block.code)]
    if "from" in options:
        _require_quoted(block)
        return []
    if "by" in options:
        if f'blocks("{block.page}")' not in (ROOT / options["by"]).read_text():
            raise UnrunError(f'{block}: {options["by"]} does not call blocks("{block.page}")')
        return []
    if block.language == "text":
        return []
    if block.language == "python":
        code = re.sub(r"#.*", "", block.code)
        if any(re.search(pattern, code) for pattern in RUN_BY | NOT_RUN):
            return []
        needed = (needs for needs, sign in _IN_PYTHON.items() if re.search(sign, code, re.M))
        return [Step(block, block.code, next(needed, Needs.NOTHING))]
    if block.language == "sh":
        return [_command(block, line) for line in commands(block.code) if not _is_elsewhere(line)]
    raise UnrunError(
        f"{block}: nothing runs this block. Make it python or sh, give it file=, from= or by=, "
        "or mark it as text if it only shows output or a layout"
    )


def _command(block, command):
    for needs, programs in _PROGRAMS.items():
        if re.match(rf"{ASSIGNMENTS}({programs})(\s|$)", command):
            return Step(block, command, needs)
    raise UnrunError(f"{block}: nothing runs `{command}`. See tests/manual/elsewhere.py")


def _is_elsewhere(command):
    if script := re.match(r"scripts/([\w-]+)", command):
        # As a step, or as an entry of a matrix of scripts.
        called = rf"^[^#\n]*(scripts/|- ){script[1]}(\s|$)"
        if (ROOT / script[0]).exists() and re.search(called, (ROOT / WORKFLOW).read_text(), re.M):
            return True
    return any(re.match(pattern, command) for pattern in RUN_BY | NOT_RUN)


def _require_quoted(block):
    rest = " ".join((ROOT / block.options["from"]).read_text().split())
    for part in re.split(r"^\s*(?:(?://|#) )?\.\.\.$", block.code, flags=re.M):
        part = " ".join(part.split())
        if part not in rest:
            raise UnrunError(f"{block}: {block.options['from']} does not have `{part}`")
        rest = rest[rest.index(part) + len(part) :]
