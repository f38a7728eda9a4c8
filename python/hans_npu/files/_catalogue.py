"""What vouches for the containers in files whose headers another program lays out.

transformers writes a model's shards itself, with the same metadata in each. So the catalogue lists
the tensors of all of them, and a file's plain header is made up from the lines that it needs.
"""

import json
import math
from collections.abc import Mapping, Sequence

from hans_npu._core import CorruptDataError
from hans_npu.files import _header
from hans_npu.files._header import Entry, Header

# A tensor's safetensors dtype, its shape, and the checksum of its container's head.
Line = tuple[str, tuple[int, ...], int]


def pack(lines: Mapping[str, Line]) -> bytes:
    return json.dumps(lines, separators=(",", ":")).encode()


def unpack(
    raw: bytes, stored: Sequence[Entry], metadata: dict[str, str]
) -> tuple[Header, dict[str, int]]:
    """The plain header for these containers, and the checksums of their heads."""
    try:
        lines = json.loads(raw)
        heads, tensors = {}, []
        for name in (entry.name for entry in stored):
            dtype, shape, heads[name] = lines[name]
            tensor = Entry(name, dtype, tuple(map(int, shape[: _header.MAX_RANK + 1])), 0, 0)
            if (known := tensor.in_torch()) is None:
                raise ValueError(f"torch has no dtype for {dtype!r}")
            tensors.append((known[0].itemsize, math.prod(known[1]), tensor))

        entries, start = [], 0
        # Widest first, so that every tensor is aligned once the file is decompressed.
        for width, count, tensor in sorted(tensors, key=lambda item: -item[0]):
            entries.append(tensor._replace(start=start, end=start + width * count))
            start += width * count
        plain = _header.pack(metadata or None, entries)
    except KeyError as error:
        raise CorruptDataError(f"its catalogue lacks tensor {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CorruptDataError(f"its catalogue is malformed: {error}") from None
    return _header.parse(plain), heads
