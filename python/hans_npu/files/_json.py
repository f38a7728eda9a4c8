"""JSON from strangers. Reading or rewriting it costs no more than its file's real size allows."""

import base64
import contextlib
import gc
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

from hans_npu._core import CorruptDataError
from hans_npu.files._source import Source, StrPath, UnsupportedFileError, located

MAX_BYTES = 100_000_000  # The safetensors library's limit on a header.

# JSON that is stored deflated may have a value for each byte of its file, and this much text.
_TEXT_PER_BYTE = 12
_LEAST_FILE_BYTES = 1 << 20  # A smaller file is allowed as much as one of this size.
_PIECE_BYTES = 1 << 20
_SEPARATORS = re.compile(r"[\s,:]*")
_BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}"


def read_text(path: StrPath) -> str:
    """A config, an index or a manifest, with its line ends and byte-order mark as they are."""
    with Source(path) as source, located(source.path):
        if source.size > MAX_BYTES:
            raise UnsupportedFileError(f"has {source.size} bytes, and the limit is {MAX_BYTES}")
        try:
            return source.read(0, source.size).decode()
        except UnicodeDecodeError as error:
            raise CorruptDataError(f"is not UTF-8: {error}") from None


def parse_object(text: str) -> dict[str, Any]:
    try:
        with collector_paused():
            value = json.loads(text.removeprefix(_BYTE_ORDER_MARK))
    except (ValueError, RecursionError) as error:
        raise CorruptDataError(f"is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise CorruptDataError("is not a JSON object")
    return value


def members(text: str) -> dict[str, str]:
    """The text of each value of an object. Indenting one anew could multiply it by its depth."""
    parse_object(text)
    decoder, found = json.JSONDecoder(), {}

    def next_token(at: int) -> int:
        gap = _SEPARATORS.match(text, at)
        assert gap is not None
        return gap.end()

    at = next_token(text.index("{") + 1)
    with collector_paused():
        while text[at] != "}":
            key, at = decoder.raw_decode(text, at)
            start = next_token(at)
            _, end = decoder.raw_decode(text, start)
            found[key], at = text[start:end], next_token(end)
    return found


def joined(values: dict[str, str], indent: str = "") -> str:
    """The inverse of `members`, but for the spacing."""
    lines = ",\n".join(f"{indent}  {json.dumps(key)}: {value}" for key, value in values.items())
    return f"{{\n{lines}\n{indent}}}"


def deflated(raw: bytes, file_bytes: int) -> str:
    """Text that `inflated` accepts in a file that has at least `file_bytes` besides."""
    is_allowed = _cost(raw.rstrip(b" ")) <= max(file_bytes, _LEAST_FILE_BYTES)
    return base64.b64encode(zlib.compress(raw, 1 if is_allowed else 0)).decode()


def inflated(text: str, file_bytes: int) -> tuple[bytes, int]:
    """The bytes up to their trailing spaces, which cost nothing, and the number of those."""
    allowed = max(file_bytes, _LEAST_FILE_BYTES)
    pieces = []
    length = values = spaces = 0
    for piece in _pieces(base64.b64decode(text)):
        if kept := piece.rstrip(b" "):
            length += spaces + len(kept)
            values += _values(kept)
            if values > allowed or length > allowed * _TEXT_PER_BYTE:
                raise ValueError(f"it inflates to more than a file of {file_bytes} bytes can need")
            pieces += [b" " * spaces, kept]
            spaces = 0
        spaces += len(piece) - len(kept)
        if length + spaces > MAX_BYTES + 8:  # A header comes with its length.
            raise ValueError(f"it exceeds {MAX_BYTES + 8} bytes")
    return b"".join(pieces), spaces


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For making many objects with no cycles: looking for some would take most of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _pieces(data: bytes) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while not inflater.eof:
        try:
            piece = inflater.decompress(data, _PIECE_BYTES)
        except zlib.error as error:
            raise ValueError(str(error)) from None
        if not (piece or inflater.eof):
            raise ValueError("it is cut short")
        data = inflater.unconsumed_tail
        yield piece


def _cost(raw: bytes) -> int:
    return max(_values(raw), -(-len(raw) // _TEXT_PER_BYTE))


def _values(raw: bytes) -> int:
    """No fewer than parsing makes: each but the first follows one of these marks."""
    return len(raw) - len(raw.translate(None, b"[{,:"))
