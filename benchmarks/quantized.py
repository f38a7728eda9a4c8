"""A weight as quantized checkpoints store it: rounded to nearest, and packed their way."""

import functools
from collections.abc import Callable

import torch


def _integers(weight: torch.Tensor, bits: int, group: int | None, symmetric: bool) -> torch.Tensor:
    """With a scale for each row, or for each `group` of a row's values."""
    values = weight.float().view(-1, group or weight.shape[1])
    lowest, steps = -(2 ** (bits - 1)), 2**bits - 1
    least, most = values.aminmax(dim=1, keepdim=True)
    if symmetric:
        scaled = values / (torch.maximum(-least, most) * 2 / steps)
    else:
        scale = (most - least) / steps
        scaled = values / scale + (lowest - least / scale).round()
    return scaled.round().clamp(lowest, lowest + steps).to(torch.int8).view(weight.shape)


def int8(weight: torch.Tensor) -> torch.Tensor:
    return _integers(weight, 8, None, True)


def int8_in_words(weight: torch.Tensor) -> torch.Tensor:
    """compressed-tensors' pack_to_int32 adds half of the range, and fills from the low end."""
    return (int8(weight).view(torch.uint8) ^ 0x80).view(torch.int32)


def fp8(weight: torch.Tensor) -> torch.Tensor:
    scale = weight.float().abs().amax(1, keepdim=True) / torch.finfo(torch.float8_e4m3fn).max
    return (weight / scale).to(torch.float8_e4m3fn)


def int4_in_words(weight: torch.Tensor, group: int | None, symmetric: bool = True) -> torch.Tensor:
    nibbles = _integers(weight, 4, group, symmetric) + 8
    return (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).view(torch.int32)


def int4_in_bytes(weight: torch.Tensor, group: int | None) -> torch.Tensor:
    """ModelSlim's w4a8_pack_int4 keeps the signs, and pairs neighbouring rows."""
    nibbles = _integers(weight, 4, group, True)
    return nibbles[0::2] & 0x0F | nibbles[1::2] << 4


KINDS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "int8 by channel": int8,
    "int8 by channel, compressed-tensors' int32": int8_in_words,
    "fp8 by channel": fp8,
    "int4 by channel, ModelSlim's int8": functools.partial(int4_in_bytes, group=None),
    "int4 by 64, ModelSlim's int8": functools.partial(int4_in_bytes, group=64),
    "int4 by channel, compressed-tensors' int32": functools.partial(int4_in_words, group=None),
    "int4 by 64, compressed-tensors' int32": functools.partial(int4_in_words, group=64),
    "int4 by 32 with zero points, compressed-tensors' int32": functools.partial(
        int4_in_words, group=32, symmetric=False
    ),
}
