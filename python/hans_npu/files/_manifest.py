"""hans_npu.json: what a compressed folder should hold, and its configs as they were."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from xxhash import xxh3_128_hexdigest

from hans_npu._core import CorruptDataError
from hans_npu.files import _json
from hans_npu.files._header import is_metadata
from hans_npu.files._source import located

NAME = "hans_npu.json"
# A folder has the first version that can describe it, so that older readers open all they can.
VERSIONS = (1, 2)


@dataclass
class Manifest:
    """Its names are only ever compared with those found in the folder, never opened."""

    digests: dict[str, str] = field(default_factory=dict)
    originals: dict[str, str] = field(default_factory=dict)
    version: int = VERSIONS[0]

    def write(self, path: Path) -> None:
        fields = {"version": self.version, "digests": self.digests, "originals": self.originals}
        text = json.dumps({**fields, "checksum": _checksum(fields)}, indent=2)
        path.write_bytes(f"{text}\n".encode())


def is_manifest(name: str) -> bool:
    return PurePosixPath(name).name == NAME


def read(root: Path, names: Iterable[str]) -> Manifest:
    """All the manifests among `names` as one, since a folder may hold several models."""
    manifest = Manifest()
    for name in filter(is_manifest, names):
        text = _json.read_text(root / name)
        with located(root / name):
            fields = _checked(_json.parse_object(text))
        prefix = name.removesuffix(NAME)
        manifest.digests |= {prefix + key: value for key, value in fields["digests"].items()}
        manifest.originals |= {prefix + key: value for key, value in fields["originals"].items()}
    return manifest


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    if (version := fields.get("version")) not in VERSIONS:
        raise CorruptDataError(
            f"has version {version!r}, and this hans_npu reads up to version {VERSIONS[-1]}: "
            "it is damaged, or needs a newer hans_npu"
        )
    if not (is_metadata(fields.get("digests")) and is_metadata(fields.get("originals"))):
        raise CorruptDataError("lacks its digests or its originals")
    checksum = fields.pop("checksum", None)
    if fields.keys() != {"version", "digests", "originals"} or checksum != _checksum(fields):
        raise CorruptDataError("does not match its checksum")
    return fields


def _checksum(fields: dict[str, Any]) -> str:
    return xxh3_128_hexdigest(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode())
