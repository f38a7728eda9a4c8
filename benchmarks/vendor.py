"""What CANN's own kernels cost in the model.

Recorded, since those kernels are not part of this project. The cycles hold for the figures in
op_sim/core/cost.h and op_sim/timing, and need another run if those change.
"""

# ops-math's hans_encode and hans_decode, on SmolLM2's first weights.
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

# ops-nn's repeat_interleave, with its tiling, on an Ascend950PR. By (batches, rows, row bytes) and
# the count; None is one from 0 to 8 for each row. Rows of 3 to 256 bytes with such counts are few,
# since on more of them that kernel takes a buffer from an empty queue and the simulator stops it.
REPEAT_950_CYCLES: dict[tuple[tuple[int, int, int], int | None], int] = {
    ((1, 1_048_576, 1), 4): 10_441,
    ((1, 2_097_152, 1), 4): 16_841,
    ((1, 1_048_576, 2), 4): 14_890,
    ((1, 1_048_576, 3), 4): 23_722,
    ((1, 1_048_576, 4), 4): 25_621,
    ((1, 524_288, 16), 4): 46_975,
    ((1, 254_200, 33), 4): 48_688,
    ((1, 65_536, 128), 4): 526_188,
    ((1, 32_896, 255), 4): 267_178,
    ((1, 32_768, 256), 4): 266_162,
    ((1, 32_640, 257), 4): 266_185,
    ((1, 16_320, 514), 4): 136_199,
    ((1, 1_024, 8_192), 4): 46_260,
    ((4, 8, 262_144), 4): 45_461,
    ((1, 1_048_576, 1), None): 118_299,
    ((1, 1_048_576, 2), None): 119_789,
    ((1, 262_144, 3), None): 36_000,
    ((1, 131_072, 4), None): 21_781,
    ((1, 65_536, 16), None): 16_923,
    ((1, 16_384, 33), None): 11_006,
    ((1, 8_192, 128), None): 12_683,
    ((1, 4_096, 255), None): 12_590,
    ((1, 32_640, 257), None): 52_789,
    ((1, 16_320, 514), None): 50_704,
    ((1, 1_024, 8_192), None): 504_424,
    ((1_024, 1_024, 4), None): 2_004_736,
    ((20_000, 16, 4), None): 643_061,
}
