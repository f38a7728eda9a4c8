"""What the pickle in a torch file says of its storages, read as text: nothing is built or run.

It only guides the choice of codec and base. If it is wrong, the file is larger, and still exact.
"""

import contextlib
import pickletools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import torch

_DTYPES = {
    f"torch {kind}Storage": dtype
    for kind, dtype in {
        **{"BFloat16": torch.bfloat16, "Half": torch.float16, "Float": torch.float32},
        **{"Double": torch.float64, "ComplexFloat": torch.complex64, "Bool": torch.bool},
        **{"Char": torch.int8, "Short": torch.int16, "Int": torch.int32, "Long": torch.int64},
        "ComplexDouble": torch.float64,
    }.items()
}
# A newer dtype has an untyped storage, and is named after it.
_LATER_DTYPES = {f"torch {name}": x for name, x in vars(torch).items() if type(x) is torch.dtype}
_MOST_RECENT = 8
_LONGEST_TEXT = 200


@dataclass
class Storage:
    label: str  # The last string before it, which in a state dict is its key.
    dtype: torch.dtype
    shape: tuple[int, ...] = ()  # Of the first tensor that lies in it.


class _Global(str):
    """The module and name of a class or function."""


def storages(pickle: bytes) -> dict[str, Storage]:
    """By key, as far as the pickle can be read.

    torch.save writes ("storage", type, key, device, size) as a persistent id, and follows it with
    the tensor's offset and shape.
    """
    found: dict[str, Storage] = {}
    recent: deque[str] = deque(maxlen=_MOST_RECENT)
    latest: Storage | None = None
    untyped: Storage | None = None
    numbers: list[int] | None = None
    with contextlib.suppress(ValueError):
        for opcode, value in _steps(pickle):
            if opcode == "STACK_GLOBAL" and len(recent) >= 2:
                del recent[-1], recent[-1]
            if isinstance(value, str):
                recent.append(value)
                if untyped and isinstance(value, _Global) and value in _LATER_DTYPES:
                    untyped.dtype, untyped = _LATER_DTYPES[value], None
            elif opcode == "BINPERSID" and len(recent) >= 4:
                *before, _, kind, key, _ = recent
                labels = [text for text in before if not isinstance(text, _Global)]
                latest = Storage(labels[-1] if labels else "", _DTYPES.get(kind, torch.uint8))
                untyped = latest if kind.endswith("UntypedStorage") else None
                found.setdefault(key, latest)
                recent.clear()
                numbers = []
            elif latest and numbers is not None and "TUPLE" in opcode:
                latest.shape, numbers = tuple(numbers[1:]), None
            elif numbers is not None and type(value) is int:
                numbers.append(value)
    return found


def _steps(pickle: bytes) -> Iterator[tuple[str, object]]:
    """Each opcode and its value, with strings and globals brought back from the memo."""
    memo: dict[object, str] = {}
    stored = 0
    before: object = None
    last: object = None
    for opcode, argument, _ in pickletools.genops(pickle):
        name, value = opcode.name, argument
        if name == "FRAME":
            continue
        if name == "MEMOIZE" or name.endswith("PUT"):
            if isinstance(last, str):
                memo[stored if argument is None else argument] = last
            stored += 1
            continue
        if name.endswith("GET"):
            value = memo.get(argument)
        elif name == "STACK_GLOBAL":
            value = _Global(f"{before} {last}"[:_LONGEST_TEXT])
        elif isinstance(argument, str):
            text = argument[-_LONGEST_TEXT:].encode(errors="replace").decode()
            value = _Global(text) if name == "GLOBAL" else text
        before, last = last, value if isinstance(value, str) else None
        yield name, value
