"""What vouches for the containers in files whose headers another program lays out.

transformers writes a model's shards itself, with the same metadata in each. So each container is
stored behind a seal that ties it to its name, and a file's plain header is made up from the
containers' heads. Version 1 listed the tensors of all shards in that metadata instead.
"""

import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from hans_npu._codecs import container
from hans_npu._core import CorruptDataError
from hans_npu.files import _header
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import located

SEAL_BYTES = 8


class Line(NamedTuple):
    stored: Entry  # The container.
    dtype: str
    shape: tuple[int, ...]
    head: int  # The checksum of the container's head.


def seal(name: str, head: bytes | memoryview) -> bytes:
    return xxh3_64_digest(name.encode(), xxh3_64_intdigest(head))


def sealed_lines(entries: Sequence[Entry], read: Callable[[int, int], bytes]) -> list[Line]:
    """`read` gives a number of bytes from a place after the header."""
    lines = []
    for entry in entries:
        with located(f"tensor {entry.name!r}"):
            bound = SEAL_BYTES + container.head_bound(_header.MAX_RANK, entry.nbytes)
            front = memoryview(read(entry.start, min(bound, entry.nbytes)))
            stored = entry._replace(start=entry.start + SEAL_BYTES)
            head = container.parse_head(front[SEAL_BYTES:], stored.nbytes)
            raw = front[SEAL_BYTES : SEAL_BYTES + head.size]
            if front[:SEAL_BYTES] != seal(entry.name, raw):
                raise CorruptDataError("damaged head: it was not saved under this name")
            try:
                dtype, shape = _header.describe(head.dtype, head.shape)
            except ValueError as error:
                raise CorruptDataError(str(error)) from None
        lines.append(Line(stored, dtype, shape, xxh3_64_intdigest(raw)))
    return lines


def listed_lines(entries: Sequence[Entry], catalogue: bytes) -> list[Line]:
    """From a catalogue of version 1."""
    try:
        listed, lines = json.loads(catalogue.decode("ascii")), []
        for entry in entries:
            dtype, shape, head = listed[entry.name]
            if not (isinstance(dtype, str) and _header.is_shape(shape) and type(head) is int):
                raise ValueError(f"it has no dtype, shape and checksum for {entry.name!r}")
            lines.append(Line(entry, dtype, tuple(shape), head))
    except KeyError as error:
        raise CorruptDataError(f"its catalogue lacks tensor {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise CorruptDataError(f"its catalogue is malformed: {error}") from None
    return lines


def plain_header(lines: Sequence[Line], metadata: dict[str, str]) -> Header:
    tensors = []
    for line in lines:
        tensor = Entry(line.stored.name, line.dtype, line.shape, 0, 0)
        if (known := tensor.in_torch()) is None:
            raise CorruptDataError(f"its catalogue gives {tensor.name!r} a dtype that torch lacks")
        tensors.append((known[0].itemsize, math.prod(known[1]), tensor))
    entries, start = [], 0
    # Widest first, so that every tensor is aligned once the file is decompressed.
    for width, count, tensor in sorted(tensors, key=lambda item: -item[0]):
        entries.append(tensor._replace(start=start, end=start + width * count))
        start += width * count
    return _header.parse(_header.pack(metadata or None, entries))
