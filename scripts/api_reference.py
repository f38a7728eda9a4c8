"""Writes docs/api.md from the docstrings, the operators' schemas and the command's parser.

griffe reads the Python source without importing it, so the integrations need no vLLM.
"""

import argparse
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

from hans_npu.ops._library import OPERATORS
from hans_npu_cli.arguments import parser

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
OPENING = """# API reference

This page lists every public name, by job. `scripts/api-reference` writes it from the docstrings.
"""
# Names, modules and whole packages (.*) of hans_npu. A private path is some call's result.
JOBS = {
    "Compress tensors": (
        "[Compressing tensors](compression.md) and [linear layers](linear.md) have examples.",
        "compress decompress CompressedTensor linear grouped_linear CorruptDataError "
        "WrongBaseError dense flat cpu.paths cpu",
    ),
    "Shrink a checkpoint": (
        "[Checkpoints](checkpoints.md) has examples.",
        "save_file load_file safe_open files._reader.TensorSlice restored files.compress_path "
        "files.decompress_path files.verify_path files._summary.Summary "
        "files._summary.FileSummary files integrations.dcp",
    ),
    "Serve a model": (
        "[Serving](serving.md) has examples. The rest of `hans_npu.model`, and `hans_npu.weight`, "
        "are for those who write a loader of their own.",
        "compress_model decompress_model model.ModelReport integrations.transformers.HansConfig "
        "integrations.vllm model weight",
    ),
    "Offload the KV cache": (
        "[The connector](kv-connector.md) and [transformers](transformers.md) have examples.",
        "integrations.transformers.CompressedCache integrations.vllm.kv.connector "
        "integrations.vllm.kv",
    ),
    "Send weights and updates": (
        "[Updates](updates.md) has examples.",
        "distributed.send distributed.recv distributed "
        "integrations.vllm.updates.WeightSender integrations.vllm.updates",
    ),
    "Exchange HANS streams": (
        "[HANS](hans.md) has examples.",
        "npu_hans_encode npu_hans_decode hans_buffer_sizes ops.hans_sizes.BufferSizes "
        "hans_used_bytes ops.hans_sizes.UsedBytes",
    ),
    "Run on a card or the simulator": (
        "[Ascend cards](ascend.md) and [the simulator](simulator.md) have examples, and "
        "[the glossary](glossary.md) has the chip's terms.",
        "doctor.diagnose doctor cann simulate SimulationError simulator.Simulation simulator",
    ),
    "Check against the reference": (
        "The tests judge every backend by these NumPy versions, which are slow and plain.",
        "reference.*",
    ),
}
# Modules without an underscore whose own names are not for users.
INTERNAL = re.compile(r"hans_npu\.(ops\..*|simulator\..*|files\.config)")
ABOUT_OPERATORS = """\
Importing `hans_npu` registers these. In a schema, `Tensor(a!)` is written to, and `Tensor?` may be
None. A kernel cannot raise, so it reports bad data by making `status`, one int32 on the device,
non-zero. On CPU tensors the operator raises instead.
[In a serving loop](compression.md#in-a-serving-loop) has an example."""

Member = Any  # Any of griffe's objects, or an alias that answers for one.
Kind = griffe.DocstringSectionKind


class Reference:
    """The page, and the `faults` that it found in the package's docstrings."""

    def __init__(self, source: Path = ROOT / "python") -> None:
        self._package = griffe.load(
            "hans_npu", search_paths=[source], allow_inspection=False, docstring_parser="google"
        )
        self._shown: set[str] = set()
        self.faults: list[str] = []
        sections = {
            job: [about, *(text for name in names.split() for text in self._entries(name))]
            for job, (about, names) in JOBS.items()
        }
        sections["Call an operator"] = [ABOUT_OPERATORS, *self._operators()]
        sections["The command"] = list(self._command(parser()))
        self.faults += [
            f"{member.path} is public, but is in none of JOBS"
            for module in _public_modules(self._package)
            for member in _exports(module)
            if member.canonical_path not in self._shown
        ]
        contents = "\n".join(f"- [{job}](#{job.lower().replace(' ', '-')})" for job in sections)
        parts = (text for job, texts in sections.items() for text in (f"## {job}", *texts))
        self.text = "\n\n".join([OPENING.strip(), contents, *parts]) + "\n"

    def _entries(self, name: str) -> Iterator[str]:
        found = self._package[name.removesuffix(".*")]
        modules = _public_modules(found) if name.endswith(".*") else [found]
        for member in (x for m in modules for x in (_exports(m) if m.is_module else [m])):
            if member.canonical_path in self._shown:
                continue
            self._shown.add(member.canonical_path)
            module = member.path.rpartition(".")[0]
            is_hidden = "._" in module or INTERNAL.fullmatch(module)
            yield f"### `{member.name if is_hidden else member.path}`"
            if _parameters(member) or member.is_function:
                yield f"```text\n{_signature(member)}\n```"
            yield from self._described(member)
            if member.is_class:
                yield from self._methods(member)

    def _methods(self, owner: Member) -> Iterator[str]:
        if errors := [str(base) for base in owner.bases if str(base).endswith("Error")]:
            yield f"It is a kind of `{errors[0]}`."
        methods = [
            member
            for name, member in owner.members.items()
            if not name.startswith("_") and (member.is_function or "property" in member.labels)
        ]
        items = []
        for method in methods:
            label = _signature(method, wrap=False) if method.is_function else method.name
            text = "\n\n".join(self._described(method)).replace("\n", "\n  ")
            items.append(re.sub(r" +\n", "\n", f"- `{label}`: {text}"))
        if items:
            yield from ("**Members**", "\n".join(items))

    def _described(self, member: Member) -> Iterator[str]:
        if member.docstring is None:
            self.faults.append(f"{member.path} has no docstring")
            return
        for section in member.docstring.parse(warnings=False, returns_multiple_items=False):
            if section.kind is Kind.text:
                yield section.value
            elif section.kind is Kind.returns:
                yield f"**Returns:** {_joined(section.value[0].description)}"
            else:
                is_raises = section.kind is Kind.raises
                names = [str(x.annotation) if is_raises else x.name for x in section.value]
                if section.kind is Kind.parameters and names != list(_parameters(member)):
                    self.faults.append(f"{member.path} describes other arguments than it takes")
                yield f"**{section.kind.value.capitalize()}**"
                yield "\n".join(
                    f"- `{name}`: {_joined(x.description)}"
                    for name, x in zip(names, section.value, strict=True)
                )

    def _operators(self) -> Iterator[str]:
        overloads: dict[str, list[str]] = {}
        for schema in OPERATORS:
            if not schema.startswith("_"):
                overloads.setdefault(re.split(r"[.(]", schema)[0], []).append(schema)
        for name, schemas in sorted(overloads.items()):
            # A functools.partial keeps the function in `func`.
            runs = [getattr(OPERATORS[s], "func", OPERATORS[s]) for s in schemas]
            texts = [inspect.getdoc(run) or "" for run in runs]
            if not all(texts):
                self.faults.append(f"torch.ops.hans.{name} has no docstring")
            yield f"### `torch.ops.hans.{name}`"
            yield "\n".join(["```text", *(_wrapped(s.split(", ")) for s in schemas), "```"])
            yield from dict.fromkeys(texts)

    def _command(self, command: argparse.ArgumentParser) -> Iterator[str]:
        """argparse has no public way to list what a parser takes."""
        actions = [a for a in command._actions if not isinstance(a, argparse._HelpAction)]
        groups = [a for a in actions if isinstance(a, argparse._SubParsersAction)]
        own = sorted((a for a in actions if a not in groups), key=lambda a: bool(a.option_strings))
        operands = (str(a.metavar) for a in actions if not a.option_strings)
        yield f"### `{' '.join([command.prog, *operands])}`"
        yield str(command.description)
        self.faults += [f"{command.prog}: {a.dest} has no help" for a in own if not a.help]
        yield "\n".join(f"- `{_flag(action)}`: {action.help}" for action in own)
        if command.epilog:
            yield f"```text\n{command.epilog}\n```"
        for group in groups:
            for subcommand in group.choices.values():
                yield from self._command(subcommand)


def _public_modules(module: Member) -> Iterator[Member]:
    yield module
    for name, member in sorted(module.members.items()):
        is_own_module = not member.is_alias and member.is_module
        if is_own_module and not name.startswith("_") and not INTERNAL.fullmatch(member.path):
            yield from _public_modules(member)


def _exports(module: Member) -> list[Member]:
    """Its `__all__`, or else what it defines, and what it imports as `import x as x`."""
    if module.exports is not None:
        return [module.members[str(name)] for name in module.exports]
    again = re.findall(r"import (\w+) as \1\b", module.source)
    members = (
        member
        for name, member in module.members.items()
        if not name.startswith("_") and (name in again or not member.is_alias)
    )
    return [member for member in members if member.is_function or member.is_class]


def _parameters(member: Member) -> dict[str, griffe.Parameter]:
    """By name, with their stars. A dataclass or a named tuple lists its fields as attributes."""
    if member.is_class:
        constructor = member.members.get("__init__")
        return _parameters(constructor) if constructor and constructor.lineno else {}
    stars = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
    parameters = member.parameters if member.is_function else ()
    return {stars.get(p.kind, "") + p.name: p for p in parameters if p.name not in ("self", "cls")}


def _signature(member: Member, wrap: bool = True) -> str:
    parts: list[str] = []
    for name, parameter in _parameters(member).items():
        keyword_only = parameter.kind is griffe.ParameterKind.keyword_only
        if keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        default = parameter.default
        if isinstance(default, griffe.ExprName):  # A constant says less than its value.
            default = member.modules_collection[default.canonical_path].value
        parts.append(name if default is None or "*" in name else f"{name}={default}")
    text = f"{member.name}({', '.join(parts)})".replace("'", '"')
    return _wrapped(text.split(", ")) if wrap else text


def _wrapped(parts: list[str]) -> str:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) > 96:
            lines[-1:] = [f"{lines[-1]},", f"    {part}"]
        else:
            lines[-1] += f", {part}"
    return "\n".join(lines)


def _flag(action: argparse.Action) -> str:
    value = "|".join(action.choices or ()) or action.metavar or action.dest.upper()
    return " ".join([*action.option_strings, *([] if action.nargs == 0 else [str(value)])])


def _joined(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    reference = Reference()
    PAGE.write_text(reference.text)
    sys.exit("\n".join(reference.faults) or 0)
