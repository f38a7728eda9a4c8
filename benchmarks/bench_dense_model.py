"""The dense kernels in the cost model, against the vendor's HANS kernels and between chips."""

import torch

import hans_npu
from benchmarks.harness import at_least, at_most, print_table
from benchmarks.models import GPT2, SMOLLM2, as_one_tensor, weights
from benchmarks.vendor import CORES, CYCLES, VALUES
from hans_npu import dense
from hans_npu.simulator import Cost

TARGET = 1.0
A2, A950 = "Ascend910B1", "Ascend950PR"
A950_DECODE_TARGET = 2.0
BUSY_TARGET = 0.9
GATHERED_ROWS = (1, 48, 1024)


def _round_trip(x: torch.Tensor, soc: str) -> tuple[float, Cost, Cost]:
    """The stream's share of the tensor's size, and the costs of encoding and decoding."""
    table = dense.fit_table(x)
    expected, size = torch.ops.hans.dense_encode(x, table)
    with hans_npu.simulate(soc) as sim:
        stream, _ = torch.ops.hans.dense_encode(x, table)
        back = torch.ops.hans.dense_decode(stream[:size], x.shape, x.dtype)
    if not torch.equal(stream, expected) or not torch.equal(
        back.view(torch.uint8), x.view(torch.uint8)
    ):
        raise AssertionError(f"the kernels differ from the CPU code on {x.dtype}")
    encode, decode = sim.launches
    return int(size) / x.nbytes, encode, decode


def _against_the_vendor(x: torch.Tensor, costs: list[Cost]) -> list[list[str]]:
    return [
        [
            call,
            f"{cost.cycles:,.0f}",
            f"{cost.cycles * CORES / VALUES:.2f}",
            f"{cost.gb_per_s(x.nbytes):.0f}",
            f"{CYCLES[call, False]:,}",
            at_most(cost.cycles / CYCLES[call, False], TARGET),
        ]
        for call, cost in zip(("encode", "decode"), costs, strict=True)
    ]


def _against_the_a2(x: torch.Tensor, on_a2: list[Cost]) -> list[list[str]]:
    _, encode, decode = _round_trip(x, A950)
    speeds = (
        f"{on_a2[0].seconds / encode.seconds:.2f}",
        at_least(on_a2[1].seconds / decode.seconds, A950_DECODE_TARGET),
    )
    return [
        [call, f"{cost.cycles:,.0f}", f"{cost.gb_per_s(x.nbytes):.0f}", speed]
        for call, cost, speed in zip(("encode", "decode"), (encode, decode), speeds, strict=True)
    ]


def _by_dtype(name: str, x: torch.Tensor, soc: str, trip: tuple[float, Cost, Cost]) -> list[str]:
    share, *costs = trip
    return [name, soc, f"{share:.3f}", *(f"{cost.gb_per_s(x.nbytes):.0f}" for cost in costs)]


def _busiest_pipe(name: str, cost: Cost) -> list[str]:
    """Of the slowest core. The launch also has the time that the chip takes to start its cores."""
    pipe, busy = max(cost.pipe_cycles.items(), key=lambda item: item[1])
    return [
        name,
        f"{cost.cycles:,.0f}",
        pipe,
        f"{busy:,.0f}",
        f"{busy / cost.core_cycles:.2f}",
        at_least(busy / cost.cycles, BUSY_TARGET),
    ]


def _gathered(embedding: torch.Tensor) -> list[list[str]]:
    stream, size = torch.ops.hans.dense_encode(embedding, dense.fit_table(embedding))
    random = torch.Generator().manual_seed(0)
    rows = []
    for count in GATHERED_ROWS:
        tokens = torch.randint(len(embedding), (count,), generator=random)
        rows.append([str(count)])
        for soc in (A2, A950):
            with hans_npu.simulate(soc) as sim:
                out = torch.ops.hans.dense_gather(
                    stream[:size], embedding.shape, embedding.dtype, tokens
                )
            if not torch.equal(out, embedding[tokens]):
                raise AssertionError("the kernel gathered the wrong rows")
            rows[-1].append(f"{sim.cost.seconds * 1e6:.1f}")
    return rows


def run() -> None:
    bf16 = as_one_tensor(SMOLLM2)[:VALUES]
    _, *on_a2 = _round_trip(bf16, A2)
    print_table(
        f"Dense kernels on 2^24 bf16 SmolLM2 weights, {CORES} cores (modelled)",
        ["call", "cycles", "a value a core", "GB/s", "vendor's HANS (recorded)", "ratio"],
        _against_the_vendor(bf16, on_a2),
    )
    print_table(
        f"The same on an {A950} (modelled)",
        ["call", "cycles", "GB/s", f"speed against the {A2}"],
        _against_the_a2(bf16, on_a2),
    )
    embedding = weights(SMOLLM2)["model.embed_tokens.weight"]
    fp32 = weights(GPT2)["wte.weight"].flatten()[:VALUES]
    tensors = {
        "SmolLM2 embedding, bf16, offsets by column": embedding[: VALUES // embedding.shape[1]],
        "GPT-2 embedding, fp32": fp32,
        "the same as fp16": fp32.half(),
        "the same times 64 as fp8": (fp32 * 64).to(torch.float8_e4m3fn),
    }
    trips = {(name, soc): _round_trip(x, soc) for name, x in tensors.items() for soc in (A2, A950)}
    print_table(
        "Dense kernels on other tensors (modelled)",
        ["tensor", "chip", "size", "encode GB/s", "decode GB/s"],
        [_by_dtype(name, tensors[name], soc, trip) for (name, soc), trip in trips.items()],
    )
    decodes = {"SmolLM2, bf16": on_a2[1]} | {name: trips[name, A2][2] for name in tensors}
    print_table(
        f"The busiest pipe of the dense decoder on an {A2} (modelled)",
        ["tensor", "cycles", "pipe", "busy", "share of its core's time", "share of the launch"],
        [_busiest_pipe(name, cost) for name, cost in decodes.items()],
    )
    print_table(
        "Rows gathered from SmolLM2's embedding (modelled)",
        ["rows", f"{A2}, µs", f"{A950}, µs"],
        _gathered(embedding),
    )
