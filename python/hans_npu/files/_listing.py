"""What a model folder holds."""

import fnmatch
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hans_npu._core import CorruptDataError
from hans_npu.files import _format, _header, _json
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._source import Source, UnsupportedFileError, located
from hans_npu.files._torch_files import TorchFile, could_be_torch_file
from hans_npu.files.config import CONFIG_NAME

# Called with the share of a job that is done, from 0 to 1.
Progress = Callable[[float], None]

# The records of the tools that fetched a model. Git's hold a second copy of its weights.
_LEFT_OUT = (".git", ".cache")
_INDEX = "*.safetensors.index*.json"
_OTHER_WEIGHTS = (".bin", ".pt", ".pth", ".ckpt", ".distcp", ".gguf")


@dataclass
class Listing:
    """Names are relative to `root`. A single file is listed as its folder with nothing else."""

    root: Path
    is_folder: bool
    sizes: dict[str, int] = field(default_factory=dict)
    weights: set[str] = field(default_factory=set)
    torch_files: set[str] = field(default_factory=set)  # The weights that torch.save wrote.
    configs: set[str] = field(default_factory=set)  # Those that lie beside weights.
    # A second name for a file of the folder, and the one that it has above.
    links: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def paths(self) -> list[Path]:
        return [self.root / name for name in (*self.folders, *self.names())]

    def names(self) -> list[str]:
        return [*self.sizes, *self.links]

    def real(self, name: str) -> str:
        return self.links.get(name, name)

    def open(self, name: str) -> Checkpoint:
        return (TorchFile if name in self.torch_files else Checkpoint)(self.root / name)

    def in_turn(self, progress: Progress | None) -> Iterator[tuple[str, Progress]]:
        """Each file, with a callback that turns its own progress into that of the whole job."""
        total, done = sum(self.sizes.values()) or 1, 0
        for name, size in self.sizes.items():

            def advance(share: float, done: int = done, size: int = size) -> None:
                if progress is not None:
                    progress((done + share * size) / total)

            yield name, advance
            advance(1)
            done += size


def list_model(path: Path, *, with_torch_files: bool = False) -> Listing:
    """Archived torch files always count as weights, and plain ones only if asked."""
    if not path.is_dir():
        listing = Listing(path.parent, False, {path.name: path.stat().st_size})
        _find_torch_files(listing, with_torch_files)
        listing.weights.add(path.name)
        return listing
    listing = Listing(path, True)
    _walk(listing, "", ())
    _find_links(listing)
    _find_weights(listing)
    _find_torch_files(listing, with_torch_files)
    if not listing.weights:
        raise UnsupportedFileError(f"{path}: has no safetensors file{_what_instead(listing)}")
    for name in listing.names():
        if fnmatch.fnmatch(posixpath.basename(name), _INDEX) and not _is_resource_fork(name):
            _check_index(listing, name)
    return listing


def has_archives(path: Path) -> bool:
    listing = list_model(path)
    return any(_format.is_archive(_opening(listing.root / name)) for name in listing.weights)


def _opening(path: Path) -> bytes:
    with Source(path) as file:
        return file.read(0, min(file.size, _format.OPENING_BYTES))


def _walk(listing: Listing, folder: str, above: tuple[Path, ...]) -> None:
    """Links are followed, as the hub's cache needs."""
    real = (listing.root / folder).resolve()
    if any(other.is_relative_to(real) for other in above):
        raise UnsupportedFileError(f"{listing.root / folder}: links to a folder that holds it")
    listing.folders.append(folder)
    for path in sorted((listing.root / folder).iterdir()):
        name = posixpath.join(folder, path.name)
        if path.name in _LEFT_OUT:
            listing.left_out.append(name)
        elif path.is_dir():
            _walk(listing, name, (*above, real))
        elif not path.exists():
            raise CorruptDataError(f"{path}: is a link to {path.readlink()}, which is missing")
        else:
            listing.sizes[name] = path.stat().st_size


def _find_links(listing: Listing) -> None:
    """A file with two names, such as a blob of the hub's cache, is stored once."""
    root = listing.root.resolve()
    for name in listing.sizes:
        path, last = listing.root / name, name
        while (path := path.parent.resolve() / path.name).is_relative_to(root):
            last = path.relative_to(root).as_posix()
            if not path.is_symlink():
                break
            path = path.parent / path.readlink()
        if last != name and last in listing.sizes:
            listing.links[name] = last
    for name in listing.links:
        del listing.sizes[name]


def _find_weights(listing: Listing) -> None:
    for name in listing.names():
        if name.lower().endswith(".safetensors") and not _is_resource_fork(name):
            listing.weights.add(listing.real(name))
            config = listing.real(posixpath.join(posixpath.dirname(name), CONFIG_NAME))
            if config in listing.sizes:
                listing.configs.add(config)


def _find_torch_files(listing: Listing, plain_too: bool) -> None:
    """By their contents, since they go by many suffixes."""
    maybe = []
    for name in listing.sizes.keys() - listing.weights:
        opening = _opening(listing.root / name)
        if _format.is_archive(opening):
            listing.weights.add(name)
        elif plain_too and could_be_torch_file(name, opening):
            maybe.append(name)
    for name in maybe:
        with TorchFile(listing.root / name) as torch_file:
            if torch_file.has_storages():
                listing.torch_files.add(name)
    if not (listing.weights or listing.torch_files):
        listing.torch_files.update(maybe)
    listing.weights |= listing.torch_files


def _is_resource_fork(name: str) -> bool:
    """macOS leaves a file named ._NAME beside each file that it copies to a foreign disk."""
    return posixpath.basename(name).startswith("._")


def _what_instead(listing: Listing) -> str:
    others = [name for name in listing.sizes if name.endswith(_OTHER_WEIGHTS)]
    if not others:
        return ""
    name = max(others, key=listing.sizes.__getitem__)
    with Source(listing.root / name) as source:
        what = _header.other_format(source)
    return f"; {name!r} is {what}" if what else ""


def _check_index(listing: Listing, name: str) -> None:
    text = _json.read_text(listing.root / name)
    with located(listing.root / name):
        weight_map = _json.parse_object(text).get("weight_map")
        if not _header.is_metadata(weight_map):
            raise CorruptDataError("has no weight_map from tensors to files")
        shards, folder = set(), name.removesuffix(posixpath.basename(name))
        for shard in set(weight_map.values()):
            if shard.startswith("/") or ".." in shard.split("/"):
                raise UnsupportedFileError(f"names {shard!r}, which is outside its folder")
            shards.add(posixpath.normpath(shard))
        here = {n.removeprefix(folder) for n in listing.names() if n.startswith(folder)}
        # An index with none of its shards is that of a variant that was not downloaded.
        if (missing := shards - here) and missing != shards:
            raise CorruptDataError(f"names {min(missing)!r}, which is missing")
