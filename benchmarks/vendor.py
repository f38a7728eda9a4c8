"""What CANN ops-math's hans_encode and hans_decode cost in the model, on SmolLM2's first weights.

Recorded, since those kernels are not part of this project. The cycles hold for the figures in
op_sim/core/cost.h and op_sim/timing, and need another run if those change.
"""

CORES = 48
VALUES = 2**24
# By call and reshuff.
CYCLES = {
    ("encode", False): 367_114,
    ("encode", True): 381_320,
    ("encode, statistic", False): 3_117_315,
    ("encode, statistic", True): 3_131_521,
    ("decode", False): 516_463,
    ("decode", True): 517_232,
}
