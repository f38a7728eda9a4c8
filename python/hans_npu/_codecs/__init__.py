"""The codecs, by name."""

import torch

from hans_npu._codecs.delta import Delta
from hans_npu._codecs.dense import Dense
from hans_npu._codecs.flat import Flat
from hans_npu._codecs.hans import Hans
from hans_npu._codecs.protocol import Codec

DEFAULT = Dense()
WITH_BASE = Delta(DEFAULT)
# A container stores a codec's position here: only append.
_IN_ORDER = (
    DEFAULT,
    Hans(),
    Flat(),
    WITH_BASE,
)
CODECS: dict[str, Codec] = {codec.name: codec for codec in _IN_ORDER}


def codec_named(name: str) -> Codec:
    if not isinstance(name, str) or name not in CODECS:
        raise ValueError(f"codec must be one of {', '.join(CODECS)}, not {name!r}")
    return CODECS[name]


def codec_for(wanted: Codec, dtype: torch.dtype) -> Codec:
    """`wanted` if it takes the dtype, and the default codec otherwise."""
    return wanted if wanted.takes(dtype) else DEFAULT
