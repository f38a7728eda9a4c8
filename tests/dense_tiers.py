"""Bytes made to suit a table of any shape, which a fitted table would rarely have."""

import numpy as np
import torch

from dense_cases import TABLE_BYTES, as_tensor


def tiered(size, widths, *, low_bits=0, escape=0.3, strays=5, seed=0):
    """(x, table). A share `escape` passes each tier; what passes all takes `strays` values."""
    random = np.random.default_rng(seed)
    # With many low bits there are few symbols, so some repeat.
    symbols = np.resize(random.permutation(256 >> low_bits) << low_bits, 256)
    table, values = [len(widths) << 4 | low_bits], np.zeros(size, np.uint8)
    waiting, taken = np.arange(size), 0
    for tier, width in enumerate(widths):
        own = symbols[taken : (taken := taken + 2**width - 1)]
        table += [width - 1, *own]
        values[waiting] = random.choice(own, len(waiting))
        is_last = tier == len(widths) - 1
        waiting = waiting[random.random(len(waiting)) < (0 if is_last and not strays else escape)]
    values[waiting] = random.choice(symbols[taken : taken + max(strays, 1)], len(waiting))
    values |= random.integers(2**low_bits, size=size, dtype=np.uint8)
    return torch.from_numpy(values), as_tensor(bytes(map(int, table)).ljust(TABLE_BYTES, b"\0"))
