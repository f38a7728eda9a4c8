"""The operators as torch users meet them."""

import math
import multiprocessing

import pytest
import torch

import hans_npu
from hans_streams import DTYPES, as_tensor, same_bits, weights, zeroed_buffers
from hans_vectors import generate

hans = torch.ops.hans

LAYOUTS = {
    "scalar": lambda x: x[3, 4],
    "empty": lambda x: x[:0],
    "one value of a column": lambda x: x[:1, 5],
    "transposed": lambda x: x.T,
    "strided": lambda x: x[1::2, ::3],
    "offset": lambda x: x.flatten()[1:],
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(backend, layout, dtype):
    whole = weights(67, 131, dtype=dtype, device=backend.device)
    x = layout(whole)
    target, expected = torch.zeros_like(whole), torch.zeros_like(whole)
    layout(expected).copy_(x)
    with backend.active():
        stream = hans.encode(x)
        assert all(map(same_bits, stream, hans.encode(x.contiguous())))
        assert same_bits(hans.decode(*stream, x.shape, dtype), x)
        hans.decode(*stream, out=layout(target))
    assert same_bits(target, expected)
    assert [buffer.dtype for buffer in stream] == [torch.int32, dtype, dtype, dtype]


def test_an_expanded_input(backend):
    x = weights(1, 100, device=backend.device).expand(50, 100)
    with backend.active():
        assert same_bits(hans.decode(*hans.encode(x), x.shape, x.dtype), x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_larger_buffers_at_odd_addresses_keep_their_surroundings(backend, dtype):
    x = weights(70_001, dtype=dtype, device=backend.device)
    sizes = hans_npu.hans_buffer_sizes(len(x), dtype, reshuff=False, fixed_bytes=40_001)
    frames = [x.new_full((size + 6,), 0xA5, dtype=torch.uint8) for size in sizes]
    mantissa, fixed, var = frames[0][3:], frames[1][3:-3], frames[2][3:]
    pdf = x.new_zeros(256, dtype=torch.int32)
    with backend.active():
        hans.encode.out(x, False, pdf=pdf, mantissa=mantissa, fixed=fixed, var=var)
        assert same_bits(hans.decode(pdf, mantissa, fixed, var, x.shape, dtype, False), x)
    assert all(frame[:3].tolist() == frame[-3:].tolist() == [0xA5] * 3 for frame in frames)


def test_a_trimmed_stream_decodes_and_is_smaller(backend):
    x = weights(300_000, device=backend.device)
    with backend.active():
        pdf, mantissa, fixed, var = hans.encode(x, cores=2)
        used = hans_npu.hans_used_bytes(fixed)
        fixed, var = fixed.view(torch.uint8), var.view(torch.uint8)
        trimmed = fixed[: used.fixed].clone(), var[: used.var].clone()
        assert same_bits(hans.decode(pdf, mantissa, *trimmed, x.shape, x.dtype), x)
    assert not fixed[used.fixed :].any()
    assert mantissa.nbytes + sum(used) < 0.8 * x.nbytes


@pytest.mark.parametrize("cores", [1, 3, None])
@pytest.mark.parametrize(
    ("reshuff", "fixed_bytes"), [(True, None), (False, None), (False, 512), (False, 700_001)]
)
def test_the_worst_case_sizes_are_reached(cores, reshuff, fixed_bytes):
    x = as_tensor(generate("uniform", 1, 1_200_064, 2))
    options = {"reshuff": reshuff, "fixed_bytes": fixed_bytes}
    spills = []
    for chip in [cores] if cores else range(1, 57):
        buffers = zeroed_buffers(x, cores=cores, **options)
        hans.encode.out(x, reshuff, **buffers, statistic=False, cores=chip)
        spills.append(hans_npu.hans_used_bytes(buffers["fixed"]).var)
    assert max(spills) == len(buffers["var"])


def test_results_need_no_grad_and_writes_are_versioned():
    x = weights(1000).requires_grad_()
    stream = hans.encode(x)
    assert not any(buffer.requires_grad for buffer in stream)
    saved = x.exp()
    hans.decode(*stream, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_inference_mode():
    with torch.inference_mode():
        x = weights(1000)
        pdf, *buffers = hans.encode(x)
        assert same_bits(hans_npu.npu_hans_decode(*buffers, pdf, True, out=torch.empty_like(x)), x)


def test_meta_tensors_have_the_real_shapes():
    x = weights(100_000)
    shapes = [buffer.shape for buffer in hans.encode(x)]
    assert [buffer.shape for buffer in hans.encode(x.to("meta"))] == shapes


def test_the_codec_survives_fork():
    x = weights(1_000_000)
    buffers, out = zeroed_buffers(x), torch.zeros_like(x)

    def round_trip():
        hans.encode.out(x, **buffers)
        hans.decode.out(*buffers.values(), out=out)
        assert same_bits(out, x)

    round_trip()
    out.zero_()
    child = multiprocessing.get_context("fork").Process(target=round_trip, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_opcheck(backend, dtype):
    # opcheck compares buffers as floats, so their bytes must not spell NaN.
    x = torch.tensor([0.0, 2.0], dtype=dtype, device=backend.device).repeat(35, 3)
    status = x.new_zeros(1, dtype=torch.int32)
    with backend.active():
        stream = hans.encode(x)
        backend.opcheck(hans.encode.default, (x,))
        backend.opcheck(hans.encode.out, (x,), {**zeroed_buffers(x), "status": status})
        backend.opcheck(hans.decode.default, (*stream, x.shape, dtype))
        backend.opcheck(hans.decode.default, (*stream, x.shape, dtype), {"status": status})
        backend.opcheck(hans.decode.out, stream, {"out": torch.zeros_like(x)})


@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
class TestCompile:
    def test_allocating_forms_at_more_sizes_than_dynamo_would_recompile_for(self, compiler):
        @torch.compile(fullgraph=True, backend=compiler)
        def round_trip(x):
            return hans.decode(*hans.encode(x + 1), x.shape, x.dtype)

        for rows in range(2, 1200, 100):
            x = weights(rows, 100)
            assert same_bits(round_trip(x), x + 1)

    def test_with_status(self, compiler):
        @torch.compile(fullgraph=True, backend=compiler)
        def decode(stream, status):
            return hans.decode(*stream, [1000], torch.bfloat16, status=status)

        x = weights(1000)
        assert same_bits(decode(hans.encode(x), torch.zeros(1, dtype=torch.int32)), x)

    def test_out_forms(self, compiler):
        @torch.compile(fullgraph=True, backend=compiler)
        def round_trip(x, buffers, out):
            pdf, mantissa, fixed, var = hans_npu.npu_hans_encode(x, True, True, out=buffers)
            return hans_npu.npu_hans_decode(mantissa, fixed, var, pdf, True, out=out)

        x = weights(70_001)
        buffers, out = tuple(zeroed_buffers(x).values()), torch.zeros_like(x)
        assert round_trip(x, buffers, out) is out
        assert same_bits(out, x)
        assert torch.equal(buffers[0], hans.encode(x)[0])


class TestAsMindSpeedCalls:
    @staticmethod
    def buffers(x):
        """`fixed` has half a byte for each value, and all three are typed like the input."""
        mantissa = x.numel() * (x.itemsize - 1) // x.itemsize
        fixed = (math.ceil(x.numel() * 0.5) // x.itemsize + 1) // 2 * 2
        return [x.new_zeros(length) for length in (mantissa, fixed, x.numel() // x.itemsize)]

    @pytest.mark.parametrize("dtype", DTYPES, ids=str)
    @pytest.mark.parametrize("statistic", [False, True])
    def test_into_freed_and_regrown_storage(self, backend, dtype, statistic):
        x = weights(1024, 64, dtype=dtype, device=backend.device)
        original = x.clone()
        given = x.new_zeros((1, 256), dtype=torch.int32), *self.buffers(x)
        with backend.active():
            pdf, mantissa, fixed, var = hans_npu.npu_hans_encode(x, statistic, False, out=given)
            x.untyped_storage().resize_(0)
            x.untyped_storage().resize_(original.nbytes)
            assert hans_npu.npu_hans_decode(mantissa, fixed, var, pdf, False, out=x) is x
        assert all(a is b for a, b in zip(given, (pdf, mantissa, fixed, var), strict=True))
        assert same_bits(x, original)
        assert pdf.sum() == (x.numel() if statistic else 0)
        assert hans_npu.hans_used_bytes(fixed).var > 0

    def test_tensors_share_a_pdf(self, backend):
        tensors = [weights(65536, device=backend.device, seed=k) * 100**k for k in range(3)]
        pdf = tensors[0].new_zeros(256, dtype=torch.int32)
        with backend.active():
            streams = [
                hans_npu.npu_hans_encode(x, x is tensors[0], False, out=(pdf, *self.buffers(x)))
                for x in tensors
            ]
            for x, (_, *buffers) in zip(tensors, streams, strict=True):
                out = hans_npu.npu_hans_decode(*buffers, pdf, False, out=torch.empty_like(x))
                assert same_bits(out, x)

    def test_backward_through_a_restored_activation(self, backend):
        x = weights(512, 64, dtype=torch.float32, device=backend.device).requires_grad_()
        activation = x.exp()
        expected = activation.detach().clone()
        loss = activation.sum()
        out = x.new_zeros(256, dtype=torch.int32), *self.buffers(x)
        with backend.active():
            pdf, *buffers = hans_npu.npu_hans_encode(activation, True, False, out=out)
            activation.untyped_storage().resize_(0)
            activation.untyped_storage().resize_(expected.nbytes)
            hans_npu.npu_hans_decode(*buffers, pdf, False, out=activation)
        loss.backward()
        assert torch.equal(x.grad, expected)
