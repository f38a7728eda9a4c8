"""One file into its other form, a batch of tensors at a time."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from xxhash import xxh3_128

from hans_npu._core import CorruptDataError
from hans_npu.compressed import CompressedTensor
from hans_npu.files import _format, _small
from hans_npu.files._buffers import Rows, Scratch, batches
from hans_npu.files._checkpoint import Checkpoint, Earlier
from hans_npu.files._format import Serialised
from hans_npu.files._header import Entry
from hans_npu.files._listing import Progress
from hans_npu.files._source import Source, located
from hans_npu.files._writer import WRITE_BUFFER_BYTES, bases_of, compress_each

_COPY_BYTES = 1 << 20


def compressed_tensors(
    source: Checkpoint,
    codec: str,
    earlier: Earlier | None,
    progress: Progress,
    digest: xxh3_128 | None = None,
) -> Iterator[CompressedTensor | Serialised]:
    """Each lasts only until the next is asked for."""
    streams = Scratch()
    for batch, rows in _plain_batches(source, progress):
        if digest is not None:
            for row in rows.joined():
                digest.update(row.data)
        if earlier is None and _small.suits(batch) and _small.is_the_codec(codec, batch):
            yield from _small.encode(batch, rows.spans(), streams)
        else:
            tensors = rows.tensors(batch)
            yield from compress_each(
                tensors, codec, streams, None, bases_of(batch, tensors, earlier)
            )


def compress_file(
    source: Checkpoint, path: Path, codec: str, earlier: Earlier | None, progress: Progress
) -> tuple[Counter[str], str]:
    """Compress, then decode what was written and compare it with what was read.

    Returns how many tensors each codec took, and the `header_digest` of the result.
    """
    digest, base = xxh3_128(source.opening), earlier.name if earlier else None
    with path.open("wb", WRITE_BUFFER_BYTES) as file:
        writer = _format.Writer(
            file, source.plain, digest, base=base, is_archive=source.is_torch_file
        )
        writer.add(
            compressed_tensors(source, codec, earlier, lambda share: progress(share / 2), digest)
        )
        writer.finish()
    with located(source.path):
        source.require_unchanged()
    with Checkpoint(path) as written:
        written.earlier = earlier
        restore_file(written, None, lambda share: progress((1 + share) / 2))
        return writer.codecs, header_digest(written)


def header_digest(file: Checkpoint) -> str:
    """The header of a compressed file vouches for all the rest of it."""
    return xxh3_128(file.header.raw).hexdigest()


def restore_file(source: Checkpoint, path: Path | None, progress: Progress) -> None:
    """Write the plain file that is inside a compressed one or, without a path, only check it."""
    assert source.contents is not None

    def pieces() -> Iterator[bytes | memoryview]:
        yield source.opening
        for _, rows in _plain_batches(source, progress):
            yield from (row.data for row in rows.joined())

    if source.contents.digest not in (_pour(pieces(), path), None):
        raise CorruptDataError(f"{source.path}: does not decode to the file that was compressed")


def copy_file(source: Source, path: Path | None, progress: Progress) -> str:
    """Returns the file's digest. Without a path, nothing is written."""

    def pieces() -> Iterator[bytes]:
        for at in range(0, source.size, _COPY_BYTES):
            yield source.read(at, min(_COPY_BYTES, source.size - at))
            progress(at / source.size)

    with located(source.path):
        digest = _pour(pieces(), path)
        source.require_unchanged()
    return digest


def _pour(pieces: Iterator[bytes | memoryview], path: Path | None) -> str:
    digest = xxh3_128()
    with path.open("wb") if path else contextlib.nullcontext() as file:
        for piece in pieces:
            digest.update(piece)
            if file:
                file.write(piece)
    return digest.hexdigest()


def _plain_batches(
    source: Checkpoint, progress: Progress
) -> Iterator[tuple[Sequence[Entry], Rows]]:
    """Each batch and its bytes, in memory that the next one reuses."""
    values, containers = Scratch(), Scratch()
    for batch in batches(source.plain.entries):
        rows = values.rows([entry.end - entry.start for entry in batch])
        source.read_batch(batch, rows, containers)
        yield batch, rows
        progress(batch[-1].end / source.plain.file_bytes)
