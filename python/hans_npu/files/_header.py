"""The header of a safetensors file.

It is parsed here because the safetensors library shows neither the header's bytes nor the offsets,
and refuses a file with a dtype that it does not know.
"""

import contextlib
import functools
import itertools
import json
import math
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeGuard

import torch

from hans_npu._core import CorruptDataError
from hans_npu.files import _json
from hans_npu.files._source import Source, UnsupportedFileError

LENGTH_BYTES = 8
MAX_RANK = 64
MAX_TENSOR_BYTES = 2**44
METADATA = "__metadata__"
_MAX_QUOTED = 300  # Characters of a name that an error repeats.

DTYPES = {
    "BOOL": torch.bool,
    **{"U8": torch.uint8, "U16": torch.uint16, "U32": torch.uint32, "U64": torch.uint64},
    **{"I8": torch.int8, "I16": torch.int16, "I32": torch.int32, "I64": torch.int64},
    **{"BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32, "F64": torch.float64},
    **{"F8_E4M3": torch.float8_e4m3fn, "F8_E4M3FNUZ": torch.float8_e4m3fnuz},
    **{"F8_E5M2": torch.float8_e5m2, "F8_E5M2FNUZ": torch.float8_e5m2fnuz},
    **{"F8_E8M0": torch.float8_e8m0fnu, "C64": torch.complex64},
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# The header counts fp4 values, and torch counts pairs of them along the last dimension.
_FP4, _FP4_PAIRS = "F4", torch.float4_e2m1fn_x2
_OPAQUE_WORDS = {2: torch.uint16, 4: torch.uint32, 8: torch.uint64}

_COMPACT_ENTRY = re.compile(
    r'"([^"\\\0-\x1f]*)":\{("dtype":"\w+","shape":\[[\d,]*\]),'
    r'"data_offsets":\[(\d+),(0|[1-9]\d{0,17})\]\}'
)

_PICKLE = "a pickle checkpoint, which is never opened here: convert it to safetensors first"
_OTHER_FORMATS = {
    b"version https://git-lfs": "a Git LFS pointer, not the weights: run 'git lfs pull'",
    b"GGUF": "a GGUF file, and only safetensors files are supported",
    b"PK\x03\x04": f"a zip archive such as {_PICKLE}, or store it with --archive",
    **{bytes([0x80, protocol]): _PICKLE for protocol in range(2, 6)},
    **dict.fromkeys([b"<!DOCTYPE", b"<!doctype", b"<html"], "a web page: download the file again"),
}


class Entry(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int  # Counted from the end of the header.
    end: int

    @property
    def nbytes(self) -> int:
        return self.end - self.start

    def in_torch(self) -> tuple[torch.dtype, tuple[int, ...]] | None:
        if self.dtype in DTYPES:
            return DTYPES[self.dtype], self.shape
        if self.dtype == _FP4 and self.shape and self.shape[-1] % 2 == 0:
            return _FP4_PAIRS, (*self.shape[:-1], self.shape[-1] // 2)
        return None

    def as_coded(self) -> tuple[torch.dtype, tuple[int, ...]]:
        """What a codec takes it for: a dtype that torch lacks is a row of unsigned integers."""
        if known := self.in_torch():
            return known
        width, rest = divmod(self.nbytes, math.prod(self.shape) or 1)
        dtype = torch.uint8 if rest else _OPAQUE_WORDS.get(width, torch.uint8)
        return dtype, (self.nbytes // dtype.itemsize,)


class Header(NamedTuple):
    raw: bytes  # All that precedes the tensors: the length, and the JSON with its padding.
    metadata: dict[str, str] | None
    entries: list[Entry]  # In the order of their bytes, which follow one another without gaps.

    @property
    def file_bytes(self) -> int:
        return len(self.raw) + (self.entries[-1].end if self.entries else 0)


def describe(dtype: torch.dtype, shape: Sequence[int]) -> tuple[str, tuple[int, ...]]:
    """The inverse of `Entry.in_torch`."""
    if len(shape) > MAX_RANK:
        raise ValueError(f"a file holds at most {MAX_RANK} dimensions, not {len(shape)}")
    if dtype == _FP4_PAIRS and shape:
        return _FP4, (*shape[:-1], shape[-1] * 2)
    if dtype not in _DTYPE_NAMES:
        raise ValueError(f"safetensors cannot store {dtype} of shape {tuple(shape)}")
    return _DTYPE_NAMES[dtype], tuple(shape)


def pack(
    metadata: dict[str, str] | None,
    entries: Iterable[tuple[str, str, tuple[int, ...], int, int]],
    size: int = 0,
) -> bytes:
    """A raw header, padded to a multiple of 8 bytes and to `size`."""
    dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    kind = functools.cache(lambda dtype, shape: f'"dtype":{dump(dtype)},"shape":{dump(shape)}')
    fields = [] if metadata is None else [f'"{METADATA}":{dump(metadata)}']
    fields += [
        f'{dump(name)}:{{{kind(dtype, shape)},"data_offsets":[{start},{end}]}}'
        for name, dtype, shape, start, end in entries
    ]
    text = f"{{{','.join(fields)}}}".encode()
    text = text.ljust(max(len(text) + -len(text) % 8, size - LENGTH_BYTES))
    if len(text) > _json.MAX_BYTES:
        raise UnsupportedFileError(
            f"the header would take {len(text)} bytes, and the limit is {_json.MAX_BYTES}"
        )
    return len(text).to_bytes(LENGTH_BYTES, "little") + text


def other_format(source: Source) -> str | None:
    """What the file is, if it is something that people mistake for safetensors."""
    start = source.read(0, min(source.size, 32))
    return next((what for mark, what in _OTHER_FORMATS.items() if start.startswith(mark)), None)


def read(source: Source) -> Header:
    if source.size < LENGTH_BYTES:
        raise CorruptDataError(f"is truncated: it has only {source.size} bytes")
    length = int.from_bytes(source.read(0, LENGTH_BYTES), "little")
    if length > _json.MAX_BYTES:
        if source.size > LENGTH_BYTES and source.read(LENGTH_BYTES, 1) == b"{":
            raise CorruptDataError(
                f"declares a header of {length} bytes, and the limit is {_json.MAX_BYTES}"
            )
        raise UnsupportedFileError(f"is {other_format(source) or 'not a safetensors file'}")
    if LENGTH_BYTES + length > source.size:
        raise CorruptDataError(f"is truncated: its {source.size} bytes end inside its header")
    header = parse(source.read(0, LENGTH_BYTES + length))
    if header.file_bytes != source.size:
        fault = "is truncated" if source.size < header.file_bytes else "has trailing data"
        raise CorruptDataError(
            f"{fault}: its header declares {header.file_bytes} bytes, but it has {source.size}"
        )
    return header


def parse(raw: bytes) -> Header:
    with contextlib.suppress(ValueError, RecursionError):
        if header := _parse_compact(raw):
            return header
    return _parse_any(raw)


def _parse_compact(raw: bytes) -> Header | None:
    """Several times faster, for a header that is written as safetensors and `pack` write it."""
    if not (data := raw[LENGTH_BYTES:]).isascii() or b"\\u" in data:
        return None
    text, at, metadata = data.decode(), 0, None
    if text.startswith(opening := f'{{"{METADATA}":'):
        decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
        metadata, at = decoder.raw_decode(text, len(opening))
        if not is_metadata(metadata):
            return None
    parts = _COMPACT_ENTRY.split(text[at:])
    (first, *between, last), names, kinds, starts, ends = (parts[n::5] for n in range(5))
    is_one_object = (
        first == ("," if at else "{") and set(between) <= {","} and last.rstrip(" ") == "}"
    )
    if not is_one_object or len({METADATA, *names}) <= len(names) or starts != ["0", *ends[:-1]]:
        return None
    stops = list(map(int, ends))
    begins = [0, *stops[:-1]]
    sized = list(zip(kinds, map(operator.sub, stops, begins), strict=True))
    checked = {
        (kind, size): _entry("", json.loads(f'{{{kind},"data_offsets":[0,{size}]}}'))
        for kind, size in set(sized)
    }
    _, dtypes, shapes, _, _ = zip(*map(checked.__getitem__, sized), strict=True)
    fields = zip(names, dtypes, shapes, begins, stops, strict=True)
    return Header(raw, metadata, list(map(tuple.__new__, itertools.repeat(Entry), fields)))


def _parse_any(raw: bytes) -> Header:
    try:
        fields = json.loads(raw[LENGTH_BYTES:].decode(), object_pairs_hook=_without_repeats)
        if b"\\u" in raw and isinstance(fields, dict):
            _require_unicode(fields)
    except (ValueError, RecursionError) as error:
        raise CorruptDataError(f"its header is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise CorruptDataError("its header is not a JSON object")
    metadata = fields.pop(METADATA, None)
    if metadata is not None and not is_metadata(metadata):
        raise CorruptDataError("its metadata does not map strings to strings")

    entries = []
    for name, field in fields.items():
        try:
            entries.append(_entry(name, field))
        except CorruptDataError as error:
            raise CorruptDataError(f"tensor {_quoted(name)}: {error}") from None
    entries.sort(key=lambda entry: (entry.start, entry.end))
    end = 0
    for entry in entries:
        if entry.start != end:
            raise CorruptDataError(
                f"tensor {_quoted(entry.name)} starts at {entry.start}, "
                f"but the one before ends at {end}"
            )
        end = entry.end
    return Header(raw, metadata, entries)


def is_metadata(value: object) -> TypeGuard[dict[str, str]]:
    return isinstance(value, dict) and all(isinstance(s, str) for s in (*value, *value.values()))


def is_shape(value: object) -> TypeGuard[list[int]]:
    return _are_sizes(value) and len(value) <= MAX_RANK


def _quoted(name: str) -> str:
    return repr(name[:_MAX_QUOTED]) + "..." * (len(name) > _MAX_QUOTED)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{_quoted(repeated)} appears twice")
    return fields


def _require_unicode(fields: dict[str, Any]) -> None:
    """JSON can escape half a surrogate pair, which UTF-8 cannot hold."""
    metadata = fields[METADATA] if is_metadata(fields.get(METADATA)) else {}
    for text in (*fields, *metadata, *metadata.values()):
        text.encode()


def _entry(name: str, field: Any) -> Entry:
    if not isinstance(field, dict) or not isinstance(field.get("dtype"), str):
        raise CorruptDataError("the header gives it no dtype")
    shape, offsets = field.get("shape"), field.get("data_offsets")
    if not is_shape(shape):
        raise CorruptDataError(f"its shape is not a list of at most {MAX_RANK} sizes")
    if not _are_sizes(offsets) or len(offsets) != 2:
        raise CorruptDataError("its data_offsets are not a start and an end")
    entry = Entry(name, field["dtype"], tuple(shape), *offsets)
    if not 0 <= entry.nbytes <= MAX_TENSOR_BYTES:
        raise CorruptDataError(f"it declares {entry.nbytes} bytes, not 0 to {MAX_TENSOR_BYTES}")
    if math.prod(filter(None, entry.shape)) > 8 * MAX_TENSOR_BYTES:
        raise CorruptDataError(f"its shape {list(entry.shape)} is beyond the limit")
    dtype, coded_shape = entry.as_coded()
    if (needed := math.prod(coded_shape) * dtype.itemsize) != entry.nbytes:
        raise CorruptDataError(f"its dtype and shape need {needed} bytes, not {entry.nbytes}")
    return entry


def _are_sizes(value: object) -> TypeGuard[list[int]]:
    return isinstance(value, list) and all(type(n) is int and 0 <= n < 2**63 for n in value)
