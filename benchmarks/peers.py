"""The codecs that the dense suite compares, behind one interface."""

import dataclasses
from collections.abc import Callable
from typing import Any

import blosc2
import torch
import zipnn
import zstandard

import hans_npu


@dataclasses.dataclass(frozen=True)
class Codec:
    compress: Callable[[torch.Tensor], Any]
    decompress: Callable[[Any], Any]  # To a tensor or to its bytes.
    size: Callable[[Any], int] = len


def raw(x: torch.Tensor) -> Any:
    return x.reshape(-1).view(torch.uint8).numpy()


def codecs(threads: int) -> dict[str, Codec]:
    """ZipNN overwrites its input, so hand these a clone."""
    nn = zipnn.ZipNN(input_format="torch", threads=threads)
    zstd = zstandard.ZstdCompressor(level=3, threads=threads if threads > 1 else 0)

    def blosc(x: torch.Tensor) -> Any:
        # Its best trade on weights: shuffled bytes, and the fastest level that entropy-codes them.
        settings = {"codec": blosc2.Codec.ZSTD, "clevel": 1, "filters": [blosc2.Filter.SHUFFLE]}
        return blosc2.compress2(raw(x), typesize=x.element_size(), nthreads=threads, **settings)

    return {
        "dense": Codec(hans_npu.compress, hans_npu.decompress, lambda c: len(c.to_bytes())),
        "ZipNN": Codec(nn.compress, nn.decompress),
        "Blosc2": Codec(blosc, lambda data: blosc2.decompress2(data, nthreads=threads)),
        "zstd": Codec(lambda x: zstd.compress(raw(x)), zstandard.ZstdDecompressor().decompress),
    }
