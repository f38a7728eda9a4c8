"""What CANN ops-math's hans_encode and hans_decode cost in the model, on SmolLM2's first weights.

Recorded, since those kernels are not part of this project. The cycles hold for the figures in
op_sim/core/cost.h, and need another run if those change.
"""

CORES = 48
VALUES = 2**24
# By call and reshuff.
CYCLES = {
    ("encode", False): 355_699,
    ("encode", True): 382_172,
    ("encode, statistic", False): 3_063_873,
    ("encode, statistic", True): 3_090_345,
    ("decode", False): 385_774,
    ("decode", True): 386_909,
}
