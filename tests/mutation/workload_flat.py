"""Streams and products that turn every ring of the flat kernels several times."""

import hans_npu
from flat_cases import matrix
from flat_kernel_cases import decode, encode, gather, integers, linear, reference_stream

SOCS = ["Ascend910B1", "Ascend950PR"]


def _on_every_chip(cores, work):
    for soc in SOCS:
        with hans_npu.simulate(soc, cores):
            work()


def _round_trip(kind, shape, cores):
    x = matrix(kind, shape)
    _on_every_chip(cores, lambda: decode(encode(x)[0], shape))


def _multiply(kind, m, n, k, cores):
    x, stream, bias = integers(m, k), reference_stream(matrix(kind, (n, k))), integers(n)
    _on_every_chip(cores, lambda: linear(x, stream, n, bias))


def run_every_mode():
    _round_trip("mixed", (100, 576), cores=1)


def run_exceptions():
    _round_trip("with_exceptions", (80, 1024), cores=1)


def run_no_exceptions():
    _round_trip("huge", (40, 128), cores=2)


def run_edges():
    _round_trip("normal", (300, 127), cores=1)


def run_bad_index():
    stream = reference_stream(matrix("normal", (20, 70)))
    _on_every_chip(1, lambda: gather(stream, (20, 70), [1, 2, 3, 20]))


def run_product_of_many_stages():
    _multiply("normal", 1, 128, 1800, cores=2)


def run_product_of_many_blocks():
    _multiply("normal", 20, 530, 70, cores=2)


def run_product_in_teams():
    _multiply("normal", 400, 130, 2624, cores=4)
