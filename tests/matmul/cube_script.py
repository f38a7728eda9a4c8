"""Drives the simulated cube one instruction at a time, and models its layouts in NumPy."""

import struct

import numpy as np
import torch

import hans_npu

L1, L0A, L0B, L0C, GM = range(5)
LINES = 16
FRACTAL_BYTES = 512

# In the order of the enumerations in kernels/cube_script.cpp.
_VERBS = (
    *("end", "poke", "peek", "nd2nz", "load_data", "load_data_from_global"),
    *("load_data_with_transpose", "mmad", "fixpipe", "fixpipe_nz", "vector", "vector_transposed"),
    *("a_from_nz", "a_from_zn", "b_from_nz", "b_from_zn"),
)
_ELEMENTS = ("int8", "float16", "bfloat16", "float32")
_STEP = struct.Struct("<17q")
_MOST_STEPS = 32


class Script:
    """A place is a memory, or a (memory, byte offset) pair."""

    def __init__(self, element):
        self.element = element
        self.steps = []
        self.input = b""

    def add(self, verb, to, source, *fields, drain=True):
        places = [
            word for at in (to, source) for word in (at if isinstance(at, tuple) else (at, 0))
        ]
        codes = _VERBS.index(verb), _ELEMENTS.index(self.element)
        self.steps.append(_STEP.pack(*codes, *places, *fields, *[0] * (10 - len(fields)), drain))

    def in_global(self, array):
        """Its place in the kernel's input."""
        place = GM, len(self.input)
        self.input += array.tobytes() + bytes(-array.nbytes % FRACTAL_BYTES)
        return place

    def poke(self, to, array):
        self.add("poke", to, self.in_global(array), array.nbytes)

    def run(self, output):
        """What the script makes of a copy of `output`."""
        assert len(self.steps) <= _MOST_STEPS
        plan = b"".join(self.steps).ljust(_MOST_STEPS * _STEP.size, b"\0")
        source = torch.tensor(np.frombuffer(self.input + b"\0", np.uint8))
        result = torch.tensor(np.frombuffer(output.tobytes(), np.uint8))
        with hans_npu.simulate() as self.simulator:
            self.simulator.run("cube_script", 1, plan, source, result)
        return result.numpy().view(output.dtype).reshape(output.shape)

    def peek(self, source, like):
        self.add("peek", GM, source, like.nbytes)
        return self.run(np.zeros_like(like))


def bits(element, *shape, seed=0):
    """Random bit patterns as wide as `element`."""
    kind = f"u{getattr(torch, element).itemsize}"
    return np.random.default_rng(seed).integers(0, np.iinfo(kind).max, shape, kind)


def line_of(array):
    return 32 // array.itemsize


def blocks(matrix, height, width):
    """Zero-padded blocks, indexed [row of blocks][column of blocks][row][column]."""
    rows, columns = matrix.shape
    padded = np.pad(matrix, ((0, -rows % height), (0, -columns % width)))
    return padded.reshape(-1, height, padded.shape[1] // width, width).swapaxes(1, 2)


def zz(matrix):
    return blocks(matrix, LINES, line_of(matrix))


def nz(matrix):
    return zz(matrix).swapaxes(0, 1)


def zn(matrix):
    return nz(matrix.T)


def sums_nz(matrix):
    """The layout of L0C."""
    return blocks(matrix, LINES, LINES).swapaxes(0, 1)
