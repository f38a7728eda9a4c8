"""A block's key: SHA-256 over everything that decides its values."""

import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from hans_npu._runtime.memory import packed
from hans_npu.integrations.vllm.kv import STARTED_NS

_READ_BYTES = 1 << 20
# A file system's clock may lag by a tick.
_CLOCK_SLACK_NS = 20_000_000
Signature = list[tuple[str, int, int, int, int]]


def digest(*parts: object) -> bytes:
    """Of values that JSON can hold. Anything else counts by its repr."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).digest()


def unshared() -> str:
    """Stands for weights that cannot be identified, so that no other engine has their keys."""
    return os.urandom(32).hex()


def signature_of(folder: Path) -> Signature:
    """Changes whenever a file does."""
    paths = [folder] if folder.is_file() else sorted(folder.rglob("*"))
    found = []
    for path in paths:
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            stat = path.stat()
            found.append((str(name), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return found


def predates_engine(signature: Signature) -> bool:
    """Otherwise the files may not be those that the engine read."""
    return all(changed < STARTED_NS - _CLOCK_SLACK_NS for *_, changed in signature)


def contents_of(folder: Path, signature: Signature) -> str:
    """The same for any copy of the folder."""
    names = [name for name, *_ in signature]
    with ThreadPoolExecutor() as pool:
        return digest(names, list(pool.map(_file_digest, (folder / name for name in names)))).hex()


def _file_digest(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_READ_BYTES):
            state.update(chunk)
    return state.hexdigest()


class Adapters:
    """vLLM knows a LoRA adapter by a name and a number, which another may have had before."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Signature, str | None]] = {}

    def identity(self, lora: Any) -> str | None:
        """None if it cannot be known which weights the engine holds under this number."""
        folder = Path(lora.lora_path).expanduser()
        try:
            signature = signature_of(folder)
            if lora.lora_int_id not in self._seen:
                known = contents_of(folder, signature) if predates_engine(signature) else unshared()
                self._seen[lora.lora_int_id] = signature, known
        except OSError:
            signature = []
        if not signature or lora.load_inplace or self._seen[lora.lora_int_id][0] != signature:
            self._seen[lora.lora_int_id] = signature, None
        return self._seen[lora.lora_int_id][1]


class Chain:
    """The keys of one of vLLM's requests. Each covers the one before it."""

    def __init__(self, root: bytes, request: Any, adapter: str, block_tokens: int) -> None:
        self._request, self._block_tokens = request, block_tokens
        self._last = digest(root.hex(), adapter, request.cache_salt)
        self._keys: list[bytes] = []

    def keys(self, first: int, end: int) -> list[bytes]:
        """Of blocks whose tokens are all known."""
        while len(self._keys) < end:
            start = len(self._keys) * self._block_tokens
            stop = start + self._block_tokens
            tokens = self._request.all_token_ids[start:stop]
            self._last = digest(self._last.hex(), tokens, list(self._beside_tokens(start, stop)))
            self._keys.append(self._last)
        return self._keys[first:end]

    def _beside_tokens(self, start: int, stop: int) -> Iterable[object]:
        for feature in self._request.mm_features or ():
            place = feature.mm_position
            if place.offset < stop and start < place.offset + place.length:
                yield feature.identifier, place.offset, place.length
        embeddings = self._request.prompt_embeds
        if embeddings is not None and start < len(embeddings):
            values = packed(embeddings[start:stop].cpu()).view(torch.uint8).numpy()
            yield str(embeddings.dtype), hashlib.sha256(values.data).hexdigest()
