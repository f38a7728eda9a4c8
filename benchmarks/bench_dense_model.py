"""The dense kernels in the cost model, against the vendor's HANS kernels in the same model."""

import torch

import hans_npu
from benchmarks.harness import at_most, print_table
from benchmarks.models import GPT2, SMOLLM2, as_one_tensor, weights
from benchmarks.vendor import CORES, CYCLES, VALUES
from hans_npu import dense
from hans_npu.simulator import Cost

TARGET = 1.0
GATHERED_ROWS = (1, 48, 1024)


def _round_trip(x: torch.Tensor) -> tuple[float, Cost, Cost]:
    """The stream's share of the tensor's size, and the costs of encoding and decoding."""
    table = dense.fit_table(x)
    expected, size = torch.ops.hans.dense_encode(x, table)
    with hans_npu.simulate(cores=CORES) as sim:
        stream, _ = torch.ops.hans.dense_encode(x, table)
        back = torch.ops.hans.dense_decode(stream[:size], x.shape, x.dtype)
    if not torch.equal(stream, expected) or not torch.equal(
        back.view(torch.uint8), x.view(torch.uint8)
    ):
        raise AssertionError(f"the kernels differ from the CPU code on {x.dtype}")
    encode, decode = sim.launches
    return int(size) / x.nbytes, encode, decode


def _against_the_vendor(x: torch.Tensor) -> list[list[str]]:
    _, *costs = _round_trip(x)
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


def _by_dtype(name: str, x: torch.Tensor) -> list[str]:
    share, *costs = _round_trip(x)
    return [name, f"{share:.3f}", *(f"{cost.gb_per_s(x.nbytes):.0f}" for cost in costs)]


def _gathered(embedding: torch.Tensor) -> list[list[str]]:
    stream, size = torch.ops.hans.dense_encode(embedding, dense.fit_table(embedding))
    random = torch.Generator().manual_seed(0)
    rows = []
    for count in GATHERED_ROWS:
        tokens = torch.randint(len(embedding), (count,), generator=random)
        with hans_npu.simulate(cores=CORES) as sim:
            out = torch.ops.hans.dense_gather(
                stream[:size], embedding.shape, embedding.dtype, tokens
            )
        if not torch.equal(out, embedding[tokens]):
            raise AssertionError("the kernel gathered the wrong rows")
        rows.append([str(count), f"{sim.cost.seconds * 1e6:.1f}"])
    return rows


def run() -> None:
    bf16 = as_one_tensor(SMOLLM2)[:VALUES]
    print_table(
        f"Dense kernels on 2^24 bf16 SmolLM2 weights, {CORES} cores (modelled)",
        ["call", "cycles", "a value a core", "GB/s", "vendor's HANS (recorded)", "ratio"],
        _against_the_vendor(bf16),
    )
    embedding = weights(SMOLLM2)["model.embed_tokens.weight"]
    fp32 = weights(GPT2)["wte.weight"].flatten()[:VALUES]
    tensors = {
        "SmolLM2 embedding, bf16, offsets by column": embedding[: VALUES // embedding.shape[1]],
        "GPT-2 embedding, fp32": fp32,
        "the same as fp16": fp32.half(),
        "the same times 64 as fp8": (fp32 * 64).to(torch.float8_e4m3fn),
    }
    print_table(
        "Dense kernels on other tensors (modelled)",
        ["tensor", "size", "encode GB/s", "decode GB/s"],
        [_by_dtype(name, x) for name, x in tensors.items()],
    )
    print_table(
        "Rows gathered from SmolLM2's embedding (modelled)", ["rows", "µs"], _gathered(embedding)
    )
