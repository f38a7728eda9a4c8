"""Compress a safetensors file or a whole model folder."""

from collections import Counter
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from hans_npu._codecs import codec_named
from hans_npu.files import _convert, _json, _manifest, config
from hans_npu.files._base import GivenBase, open_base
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._destination import Destination, writing
from hans_npu.files._listing import Listing, Progress, list_model
from hans_npu.files._manifest import Manifest
from hans_npu.files._source import Source, StrPath, UnsupportedFileError, located
from hans_npu.files._summary import FileSummary, Summary
from hans_npu.files._writer import require_codec


def compress_path(
    source: StrPath,
    target: StrPath,
    *,
    codec: str = "dense",
    force: bool = False,
    base: GivenBase = None,
    archive: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Compress a safetensors file or a model folder, as `hans-npu compress` does.

    The output is decoded and compared with the source before it appears at `target`.

    Args:
        source: A local file or folder.
        target: The file or folder to write.
        codec: "dense", "flat" or "hans". Dtypes that it does not take use "dense".
        force: Replace `target` if it exists.
        base: An earlier model, as a file, a folder or a dict of tensors. Each tensor that it also
            has is stored as a delta. For a chain of deltas, give a list from the latest to the
            first.
        archive: Also compress what `torch.save` and `torch.distributed.checkpoint` wrote.
        progress: Called with the fraction of the work that is done.

    Returns:
        A `Summary` of the files and their sizes.

    Raises:
        FileExistsError: `target` exists, or overlaps the source or the base.
        UnsupportedFileError: The source is of another kind, or is already compressed.
        CorruptDataError: The source is damaged.
    """
    require_codec(codec)
    listing = list_model(Path(source), with_torch_files=archive)
    _require_plain(listing)
    manifest = Manifest(
        originals={name: _json.read_text(listing.root / name) for name in sorted(listing.configs)}
    )
    configs = _marked_configs(listing, manifest, None)
    opened = open_base(base)
    codecs: Counter[str] = Counter()
    with writing(listing, target, force, opened) as destination:
        paths = {}
        for name, advance in listing.in_turn(progress):
            paths[name] = path = destination.create(name)
            if name in listing.weights:
                earlier = opened.earlier_for(listing.root / name) if opened else None
                with listing.open(name) as file:
                    taken, manifest.digests[name] = _convert.compress_file(
                        file, path, codec, earlier, advance
                    )
                codecs += taken
            elif name not in configs:
                with Source(listing.root / name) as other:
                    manifest.digests[name] = _convert.copy_file(other, path, advance)

        summary = Summary(destination.target, left_out=listing.left_out, codecs=dict(codecs))
        if opened and any(codec_named(name).needs_base for name in codecs):
            summary.base = opened.name
            configs = _marked_configs(listing, manifest, opened.name)
        for name, text in configs.items():
            paths[name].write_bytes(text)
            manifest.digests[name] = xxh3_128_hexdigest(text)
        summary.files = [
            FileSummary(name, name in listing.weights, listing.sizes[name], path.stat().st_size)
            for name, path in paths.items()
        ]
        if listing.is_folder:
            summary.files.append(_write_manifest(manifest, listing, destination))
    return summary


def _require_plain(listing: Listing) -> None:
    for name in sorted(listing.weights - listing.torch_files):
        with Checkpoint(listing.root / name) as file:
            if file.contents is not None:
                raise UnsupportedFileError(f"{file.path}: is already compressed")
    if listing.is_folder and (taken := next(filter(_manifest.is_manifest, listing.names()), None)):
        raise UnsupportedFileError(
            f"{listing.root / taken}: marks a compressed folder, and this one is not: remove it"
        )


def _marked_configs(listing: Listing, manifest: Manifest, base: str | None) -> dict[str, bytes]:
    configs = {}
    for name, text in manifest.originals.items():
        with located(listing.root / name):
            configs[name] = config.marked(text, base).encode()
    return configs


def _write_manifest(manifest: Manifest, listing: Listing, destination: Destination) -> FileSummary:
    if listing.links or listing.torch_files:
        manifest.version = _manifest.VERSIONS[1]
    # Under every name, since a copy of the folder may have files in place of its links.
    for name, real in listing.links.items():
        manifest.digests[name] = manifest.digests[real]
        if real in manifest.originals:
            manifest.originals[name] = manifest.originals[real]
    path = destination.create(_manifest.NAME, like=min(listing.configs or listing.weights))
    manifest.write(path)
    return FileSummary(_manifest.NAME, False, 0, path.stat().st_size)
