"""Each command, and how each failure becomes one line and an exit code."""

import dataclasses
import json
import os
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from hans_npu import CorruptDataError, WrongBaseError, files
from hans_npu._codecs import codec_named
from hans_npu.files._listing import has_archives
from hans_npu.files._sizes import TensorSize, measure
from hans_npu.files._source import StrPath
from hans_npu.files._summary import DamagedFilesError, Summary
from hans_npu_cli import hub
from hans_npu_cli.arguments import Exit
from hans_npu_cli.display import progress_bar, say, share, size, table

_LARGEST_TENSORS = 10
# The first that matches.
_EXIT_OF_ERROR: dict[type[BaseException], Exit] = {
    CorruptDataError: Exit.DAMAGED,
    files.UnsupportedFileError: Exit.UNSUPPORTED,
    WrongBaseError: Exit.UNSUPPORTED,
    FileNotFoundError: Exit.UNSUPPORTED,
    FileExistsError: Exit.REFUSED,
    OSError: Exit.SYSTEM,
    MemoryError: Exit.SYSTEM,
}


def run(arguments: Namespace) -> Exit:
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    try:
        return _COMMANDS[arguments.command](arguments)
    except BrokenPipeError:
        raise
    except tuple(_EXIT_OF_ERROR) as error:
        code = next(code for kind, code in _EXIT_OF_ERROR.items() if isinstance(error, kind))
        messages = _messages(error)
        for message in messages:
            say(f"hans-npu: {message}", sys.stderr)
        if arguments.json:
            _print_json(ok=False, exit_code=code, errors=messages)
        return code


def _messages(error: BaseException) -> list[str]:
    if isinstance(error, DamagedFilesError):
        return list(error.args)
    if isinstance(error, OSError) and error.filename:
        return [f"{error.filename}: {error.strerror}"]
    return [str(error) or "out of memory"]


def _compress(arguments: Namespace) -> Exit:
    source = hub.resolve(arguments.source, arguments.revision, arguments.archive)
    options = {"codec": arguments.codec, "force": arguments.force, "archive": arguments.archive}
    return _convert(
        arguments, "Compressed", files.compress_path, source, arguments.target, **options
    )


def _decompress(arguments: Namespace) -> Exit:
    paths = arguments.source, arguments.target
    options = {"force": arguments.force, "allow_changes": arguments.allow_changes}
    return _convert(arguments, "Restored", files.decompress_path, *paths, **options)


def _verify(arguments: Namespace) -> Exit:
    return _convert(arguments, "Verified", files.verify_path, arguments.source)


def _convert(
    arguments: Namespace, verb: str, job: Callable[..., Summary], *paths: Any, **options: Any
) -> Exit:
    base = _base(arguments)
    start = time.perf_counter()
    with progress_bar(arguments.command) as progress:
        summary = job(*paths, **options, base=base, progress=progress)
    seconds = time.perf_counter() - start
    totals = _totals(summary.files)
    if arguments.json:
        _print_json(ok=True, **totals, seconds=seconds, **dataclasses.asdict(summary))
        return Exit.OK

    original, compressed = totals.values()
    speed = original / seconds / 1e9
    count = f"{len(summary.files)} file{'s' * (len(summary.files) != 1)}"
    say(f"{verb} {arguments.source}" + (f" to {arguments.target}" if summary.output else ""))
    say(
        f"{count}: {size(original)} plain, {size(compressed)} compressed "
        f"({share(compressed, original)}), in {seconds:.2f} s at {speed:.2f} GB/s"
    )
    if summary.codecs:
        _say_codecs(summary.codecs, arguments)
    if summary.base:
        say(f"It is a delta from {summary.base}")
    if summary.left_out:
        say(f"Left out: {', '.join(summary.left_out)}")
    if summary.unchecked:
        say(f"No checksum vouches for: {', '.join(summary.unchecked)}")
    return Exit.OK


def _info(arguments: Namespace) -> Exit:
    source = hub.resolve(arguments.source, arguments.revision, arguments.archive)
    base = _base(arguments)
    with progress_bar("measure") as progress:
        model = measure(
            source, codec=arguments.codec, base=base, archive=arguments.archive, progress=progress
        )
    largest = sorted(model.tensors, key=lambda tensor: -tensor.original_bytes)
    by_dtype: dict[str, list[TensorSize]] = {}
    for tensor in largest:
        by_dtype.setdefault(tensor.dtype, []).append(tensor)
    if arguments.json:
        dtypes = {name: {"tensors": len(some), **_totals(some)} for name, some in by_dtype.items()}
        _print_json(ok=True, **_totals(largest), dtypes=dtypes, **dataclasses.asdict(model))
        return Exit.OK

    original, compressed = _totals(largest).values()
    saved = f"{size(max(original - compressed, 0))} of {size(original)}"
    if model.is_compressed:
        say(f"{arguments.source} is compressed, which saves {saved}")
    else:
        say(f"{arguments.source} is not compressed; the {arguments.codec} codec would save {saved}")
    say(f"Headers and other files take {size(model.other_bytes)}")
    _say_codecs(Counter(t.codec for t in largest), None if model.is_compressed else arguments)
    for name in model.bases:
        say(f"It is a delta, and needs the base {name}")
    groups = [*by_dtype.items(), ("all", largest)]
    rows = ([name, str(len(some)), *_cells(some)] for name, some in groups)
    table(["Dtype", "Tensors", "Plain", "Compressed", "Share"], rows, fit=True)
    shown = largest if arguments.all else largest[:_LARGEST_TENSORS]
    rows = ([t.name, t.dtype, str(list(t.shape)), *_cells([t])[::2]] for t in shown)
    # A list for grep keeps its names whole.
    is_for_a_program = arguments.all and not sys.stdout.isatty() and "COLUMNS" not in os.environ
    table(["Tensor", "Dtype", "Shape", "Plain", "Share"], rows, left=3, fit=not is_for_a_program)
    if len(shown) < len(largest):
        say(f"and {len(largest) - len(shown)} more, which --all lists")
    return Exit.OK


def _doctor(arguments: Namespace) -> Exit:
    from hans_npu.doctor import diagnose

    report = diagnose()
    if arguments.json:
        _print_json(ok=report.ok, **dataclasses.asdict(report))
    else:
        for name, fact in report.facts.items():
            say(f"{name}: {fact}")
        rows = ([c.backend, c.operator, c.outcome, c.detail] for c in report.checks)
        table(["Backend", "Operator", "Outcome", ""], rows, left=4)
    return Exit.OK if report.ok else Exit.DAMAGED


def _base(arguments: Namespace) -> list[StrPath]:
    if "archive" in arguments:
        archive = arguments.archive
    else:
        archive = bool(arguments.base) and has_archives(Path(arguments.source))
    return [hub.resolve_base(text, archive) for text in arguments.base]


def _say_codecs(tensors: Mapping[str, int], asked: Namespace | None) -> None:
    """With the reasons, if they differ from what was asked for."""
    counts = ", ".join(f"{count} {codec}" for codec, count in sorted(tensors.items()))
    say(f"Tensors by codec: {counts or 'none'}")
    whole = [codec for codec in tensors if not codec_named(codec).needs_base]
    if asked and asked.base and whole:
        say(f"The base has no match for {sum(tensors[codec] for codec in whole)} of them")
    if asked and set(whole) - {asked.codec}:
        say(f"Dtypes that {asked.codec} does not take use dense")


def _totals(items: Iterable[Any]) -> dict[str, int]:
    items = list(items)
    return {
        "original_bytes": sum(item.original_bytes for item in items),
        "compressed_bytes": sum(item.compressed_bytes for item in items),
    }


def _cells(tensors: list[TensorSize]) -> list[str]:
    original, compressed = _totals(tensors).values()
    return [size(original), size(compressed), share(compressed, original)]


def _print_json(**fields: Any) -> None:
    print(json.dumps(fields, indent=2, default=str))


_COMMANDS = {
    "compress": _compress,
    "decompress": _decompress,
    "verify": _verify,
    "info": _info,
    "doctor": _doctor,
}
