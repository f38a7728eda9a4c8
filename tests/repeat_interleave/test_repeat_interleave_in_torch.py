"""Autograd, opcheck and torch.compile."""

import pytest
import torch

repeat_interleave = torch.ops.hans.repeat_interleave

CALLS = [
    (3, None, None),
    (0, 0, None),
    (2, -1, 8),
    (torch.tensor(2), 1, None),
    (torch.tensor([2, 0, 5]), 0, None),
    (torch.tensor([1, 0, 3, 2], dtype=torch.int32), -1, 6),
]


def on(backend, repeats):
    return repeats.to(backend.device) if isinstance(repeats, torch.Tensor) else repeats


@pytest.mark.parametrize(("repeats", "dim", "output_size"), CALLS)
def test_derivatives_match_finite_differences(repeats, dim, output_size):
    x = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)

    def call(x):
        return repeat_interleave(x, repeats, dim, output_size)

    assert torch.autograd.gradcheck(call, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, x)


@pytest.mark.parametrize("repeats", [1024, torch.tensor([1024, 1024])])
def test_a_bfloat16_gradient_is_summed_in_float32(backend, repeats):
    x = torch.ones(2, dtype=torch.bfloat16, device=backend.device, requires_grad=True)
    with backend.active():
        repeat_interleave(x, on(backend, repeats)).sum().backward()
    assert x.grad.tolist() == [1024, 1024]


@pytest.mark.parametrize(("repeats", "dim", "output_size"), CALLS[2:])
def test_opcheck(backend, repeats, dim, output_size):
    x = torch.randn(4, 3, device=backend.device).t().requires_grad_()
    overload = repeat_interleave.int if isinstance(repeats, int) else repeat_interleave.default
    status = torch.zeros(1, dtype=torch.int32, device=backend.device) if output_size else None
    with backend.active():
        backend.opcheck(overload, (x, on(backend, repeats), dim, output_size), {"status": status})


def test_compiles_to_one_graph_for_any_size(backend):
    def model(x, counts, size):
        return repeat_interleave(repeat_interleave(x * 2, counts, 0, size), 2, 1)

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, counts in (("default", [2, 0, 5]), ("fail_on_recompile", [1, 4, 0, 3, 3, 1])):
        x = torch.randn(len(counts), 4, device=backend.device, requires_grad=True)
        repeats = torch.tensor(counts, device=backend.device)
        with backend.active(), torch.compiler.set_stance(stance):
            out = compiled(x, repeats, sum(counts))
            out.sum().backward()
        assert torch.equal(out, (x * 2).repeat_interleave(repeats, 0).repeat_interleave(2, 1))
        assert x.grad[:, 0].tolist() == [4 * count for count in counts]


def test_status_survives_compilation(kernel_backend):
    def model(x, counts, status):
        return repeat_interleave(x, counts, output_size=4, status=status)

    x, counts = torch.arange(2.0), torch.tensor([1, 2])
    status = torch.zeros(1, dtype=torch.int32, device=kernel_backend.device)
    with kernel_backend.active():
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        compiled(x.to(kernel_backend.device), counts.to(kernel_backend.device), status)
    assert status.item() == 1


@pytest.mark.slow
def test_compiles_with_inductor():
    def model(x, counts):
        return torch.ops.hans.sort(repeat_interleave(x.t() + 1, counts, 0, 7), 0)[0] * 2

    x, counts = torch.randn(4, 3), torch.tensor([2, 0, 5])
    assert torch.equal(torch.compile(model, fullgraph=True)(x, counts), model(x, counts))
