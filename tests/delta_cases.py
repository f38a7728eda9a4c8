"""Pairs of tensors for the delta codec's tests, and the reference's view of them."""

import torch

from dense_cases import ARRANGEMENTS, as_tensor, bytes_of, make, words_of
from hans_npu import compress, reference

BLOCK_BYTES = 32768
HEADER_BYTES = 32
CHANGES = ["none", "one", "few", "runs", "wild", "quarter", "tuned", "unrelated", "zeroed", "mixed"]
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def words_view(x):
    return x.view(-1).view(_INTEGERS[x.element_size() // (2 if x.is_complex() else 1)])


def changed(old, change, seed=1):
    """A later version of `old`."""
    generator = torch.Generator().manual_seed(seed)
    new = old.clone()
    if not old.numel():
        return new
    words, noise = words_view(new), words_view(make("noise", old.shape, old.dtype, seed))
    draw = torch.rand(len(words), generator=generator)
    if change == "one":
        words[-1] += 1
    elif change == "few":
        words += (draw < 0.005).to(words.dtype) - (draw > 0.995).to(words.dtype)
    elif change == "runs":
        words += (torch.arange(len(words)) % 1500 < 100).to(words.dtype) * 3
    elif change == "wild":
        words[draw < 0.02] = noise[draw < 0.02]
        words[0] ^= torch.iinfo(words.dtype).min
    elif change == "quarter":
        words[3::4] -= 1
    elif change == "unrelated":
        words.copy_(noise)
    elif change == "zeroed":
        words.zero_()
    elif change in ("tuned", "mixed"):
        if old.is_floating_point() and old.dtype != torch.float4_e2m1fn_x2:
            step = 0.1 * torch.randn(old.shape, generator=generator, dtype=torch.float64)
            words.copy_(words_view((old.double() + step).to(old.dtype)))
        else:
            words += (draw * 9).to(words.dtype) - 4
        words[draw < 0.003] = noise[draw < 0.003]
        words[draw > 0.997] = 0
        if change == "mixed":
            words[: len(words) // 2] = words_view(changed(old, "few"))[: len(words) // 2]
    return new


def pair(change, shape, dtype, kind="weights"):
    old = make(kind, shape, dtype)
    return changed(old, change), old


def reference_stream(new, old, may_be_whole=True):
    whole = bytes_of(compress(new).payload) if may_be_whole else None
    stream = reference.delta.encode(words_of(new), words_of(old), ARRANGEMENTS[new.dtype], whole)
    return as_tensor(stream)


def resealed(stream):
    """With a checksum that fits, as only a forger would make it."""
    *fields, _ = reference.delta.HEADER.unpack_from(bytes_of(stream))
    body = bytes_of(stream)[HEADER_BYTES:]
    checksum = (reference.delta.fingerprint(body) + len(body) + fields[-1] + fields[4]) % 2**64
    return as_tensor(reference.delta.HEADER.pack(*fields, checksum) + body)
