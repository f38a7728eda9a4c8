"""Files under 1 MB that are made to cost a reader as much time and memory as they can."""

import base64
import json
import zlib

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from checkpoint_cases import field, model_folder, raw_file

MB = 1_000_000
NESTED = b"[" * 500 + b"]" * 500 + b","


def _deflated(opening, repeated, size, closing):
    """A piece is deflated once, and repeated as it is."""
    deflater, piece, count = zlib.compressobj(), repeated * (MB // len(repeated)), size // MB
    first, middle = (
        deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH) for part in (opening, piece)
    )
    last = (deflater.compress(closing) + deflater.flush())[:-4]
    checksum = 1
    for part in (opening, *[piece] * count, closing):
        checksum = zlib.adler32(part, checksum)
    return base64.b64encode(first + middle * count + last + checksum.to_bytes(4, "big")).decode()


def _file(metadata):
    header = {"__metadata__": metadata, "x": field("U8", [1], 0, 1)}
    return json.dumps(header, separators=(",", ":"))


def catalogue(opening, repeated, size, closing=b""):
    text = _deflated(opening, repeated, size, closing)
    return raw_file(_file({"hans_npu.version": "1", "hans_npu.catalogue": text}), b"x")


def original_header(opening, repeated, size, closing=b""):
    """Under a true checksum."""
    text = _deflated(bytes(8) + opening, repeated, size, closing)
    keys = {"checksum": "?", "version": "1", "header": text, "heads": "AAAAAAAAAAA="}
    before, after = _file({f"hans_npu.{key}": value for key, value in keys.items()}).split("?")
    return raw_file(before + xxh3_64_hexdigest(after.encode()) + after, b"x")


def manifest(digests):
    fields = {"digests": digests, "originals": {}, "version": 1}
    text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return f'{text[:-1]},"checksum":"{xxh3_128_hexdigest(text.encode())}"}}'.encode()


# What inflates: far past the allowance, and as much as it lets through.
_BOMBS = {
    "100 MB of lists": (b"[", b"[],", 99 * MB, b"0]"),
    "100 MB of spaces": (b"{}", b" ", 99 * MB),
    "spaces, then more": (b"{", b" ", 99 * MB, b"}"),
    "100 MB in one string": (b'{"', b"a", 99 * MB, b'":0}'),
    "nested lists": (b"[", NESTED, 2 * MB, b"0]"),
    "nested objects": (b"[", b'{"a":' * 200 + b"0" + b"}" * 200 + b",", 3 * MB, b"0]"),
    "a wide name": ('{"\U0001f600'.encode(), b"a", 12 * MB, b'":0}'),
    "a wide dtype": (b'{"x":["\\ud83d\\ude00', b"a", 12 * MB, b'",[1],0]}'),
    "long numbers": (b'{"x":["U8",[', b"9" * 4000 + b",", 12 * MB, b"0],0]}"),
}
# The file's name in a model folder, and a function that makes its bytes.
CASES = {
    **{
        f"{make.__name__}, {name}": ("bad.safetensors", lambda m=make, b=bomb: m(*b))
        for make in (catalogue, original_header)
        for name, bomb in _BOMBS.items()
    },
    "header of lists": ("bad.safetensors", lambda: raw_file(f"[{NESTED.decode() * 990}0]")),
    "index of missing shards": (
        "model.safetensors.index.json",
        lambda: json.dumps(
            {"weight_map": {str(at): f"{at}" for at in range(55_000)} | {"": "config.json"}}
        ).encode(),
    ),
    "manifest of lists": ("hans_npu.json", lambda: b'{"version":1,"a":[' + NESTED * 990 + b"0]}"),
    "manifest of missing files": (
        "hans_npu.json",
        lambda: manifest({str(at): "" for at in range(85_000)}),
    ),
}


def folder_with(case, folder):
    name, make = CASES[case]
    data = make()
    assert len(data) < MB
    (model_folder(folder) / name).write_bytes(data)
    return folder
