"""Matrices that reach every mode and every boundary of the flat stream."""

import numpy as np
import torch

# Around a band, a slab and a tile, with and without an edge.
SHAPES = [(0, 0), (0, 64), (3, 0), (1, 1), (5, 63), (1, 64), (16, 256), (17, 321), (47, 576)]


def _normal(random, shape):
    return random.normal(0, 0.02, shape)


def _with_exceptions(random, shape):
    return _normal(random, shape) * np.where(random.random(shape) < 0.005, 1e-12, 1)


def _pruned(random, shape):
    return _with_exceptions(random, shape) * (random.random(shape) < 0.5)


def _zero_rows(random, shape):
    return _normal(random, shape) * (random.random((shape[0], 1)) < 0.5)


def _row_scales(random, shape):
    return _normal(random, shape) * 10.0 ** random.integers(-15, 15, (shape[0], 1))


def _column_scales(random, shape):
    return _normal(random, shape) * 10.0 ** random.integers(-15, 15, (1, shape[1]))


def _mixed(random, shape):
    """Another of the kinds in each tile."""
    kinds = np.stack([kind(random, shape) for kind in (_with_exceptions, _pruned, _column_scales)])
    rows, columns = np.indices(shape)
    return kinds[(rows // 16 + columns // 256) % 3, rows, columns]


FINITE_KINDS = {
    kind.__name__[1:]: kind
    for kind in (
        _normal,
        _with_exceptions,
        _pruned,
        _zero_rows,
        _row_scales,
        _column_scales,
        _mixed,
    )
}
KINDS = [*FINITE_KINDS, "any_bits", "subnormal", "huge"]
# The magnitudes at either end, where a base would leave its range.
_MASKS = {"any_bits": (0xFFFF, 0), "subnormal": (0x83FF, 0), "huge": (0xFFFF, 0x7800)}


def matrix(kind, shape, seed=0):
    random = np.random.default_rng(seed)
    if kind in FINITE_KINDS:
        return torch.from_numpy(FINITE_KINDS[kind](random, shape)).bfloat16()
    keep, force = _MASKS[kind]
    bits = random.integers(0, 2**16, shape, np.uint16) & keep | force
    return torch.from_numpy(bits.view(np.int16)).view(torch.bfloat16)


def words(x):
    return x.cpu().view(torch.int16).numpy().view(np.uint16)
