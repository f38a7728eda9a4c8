import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad

import hans_npu
from hans_npu import reference

matmul = torch.ops.hans.matmul

DTYPES = [torch.float16, torch.bfloat16, torch.int8]
TRANSPOSES = list(itertools.product([False, True], repeat=2))


def operand(dtype, *shape, transposed=False, seed=0):
    generator = torch.Generator().manual_seed(seed)
    if transposed:
        shape = (*shape[:-2], shape[-1], shape[-2])
    if dtype == torch.int8:
        return torch.randint(-128, 128, shape, dtype=dtype, generator=generator)
    return torch.randn(shape, generator=generator).to(dtype)


def wide(tensor):
    return tensor.detach().cpu().double().numpy()


def assert_product(result, a, b, *transposes):
    """Within one rounding of the result, and the error of summing in float32."""
    expected = reference.matmul.matmul(wide(a), wide(b), *transposes)
    assert result.shape == expected.shape
    allowed = 0
    if result.is_floating_point():
        magnitudes = reference.matmul.matmul(abs(wide(a)), abs(wide(b)), *transposes)
        info = torch.finfo(result.dtype)
        allowed = (abs(expected) + info.tiny) * info.eps / 2 + magnitudes * 2**-20
    assert np.all(abs(wide(result) - expected) <= allowed)


def check(backend, a, b, *transposes, out_dtype=None):
    on_device = a.to(backend.device), b.to(backend.device)
    with backend.active():
        result = matmul(*on_device, *transposes, out_dtype=out_dtype)
    assert result.dtype == (out_dtype or (torch.int32 if a.dtype == torch.int8 else a.dtype))
    assert result.is_contiguous()
    assert_product(result, a, b, *transposes)


def operands(dtype, m, n, k, transposes, batch=()):
    a = operand(dtype, *batch, m, k, transposed=transposes[0])
    return a, operand(dtype, *batch, k, n, transposed=transposes[1], seed=1), *transposes


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("transposes", TRANSPOSES)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 1, 1),
        (1, 300, 1100),
        (300, 1, 70),
        (2, 16, 1),
        (17, 33, 31),
        (129, 257, 65),
        (30, 40, 4500),
    ],
    ids=str,
)
def test_matches_the_reference(backend, dtype, transposes, shape):
    check(backend, *operands(dtype, *shape, transposes))


@given(
    dtype=st.sampled_from(DTYPES),
    transposes=st.sampled_from(TRANSPOSES),
    shape=st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(1, 700)),
    batch=st.integers(1, 3),
)
def test_any_shape(kernel_backend, dtype, transposes, shape, batch):
    check(kernel_backend, *operands(dtype, *shape, transposes, (batch,)))


@pytest.mark.parametrize(
    ("soc", "cores"), [*(("Ascend910B1", cores) for cores in (1, 20, 24)), ("Ascend950PR", 3)]
)
@pytest.mark.parametrize("transposes", TRANSPOSES)
@pytest.mark.parametrize(
    ("dtype", "shape", "batch"),
    [
        (torch.bfloat16, (500, 520, 330), ()),
        (torch.int8, (257, 2400, 600), ()),
        (torch.float16, (33, 20, 40), (50,)),
    ],
)
def test_is_clean_on_any_number_of_cores(soc, cores, transposes, dtype, shape, batch):
    arguments = operands(dtype, *shape, transposes, batch)
    with hans_npu.simulate(soc, 2 * cores):
        assert_product(matmul(*arguments), *arguments)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8])
@pytest.mark.parametrize(
    ("shape", "transposes"),
    [
        ((3, 2, 65_535), (False, True)),
        ((3, 2, 65_536), (False, True)),
        ((3, 65_537, 5), (False, False)),
        ((65_537, 3, 5), (True, False)),
    ],
)
def test_rows_longer_than_a_pitch_field(kernel_backend, dtype, shape, transposes):
    check(kernel_backend, *operands(dtype, *shape, transposes))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("a", "b"), [((3, 0), (0, 5)), ((0, 4), (4, 5)), ((3, 4), (4, 0)), ((0, 3, 4), (4, 5))]
)
def test_empty_operands(backend, dtype, a, b):
    check(backend, operand(dtype, *a), operand(dtype, *b))


BROADCASTS = [
    ((3, 5, 20), (20, 7)),
    ((5, 20), (3, 20, 7)),
    ((2, 3, 5, 20), (2, 3, 20, 7)),
    ((2, 1, 5, 20), (3, 20, 7)),
    ((1, 5, 20), (1, 1, 20, 7)),
    ((20,), (3, 20, 7)),
    ((3, 5, 20), (20,)),
    ((20,), (20,)),
]


def broadcast_operands(shapes, transposes):
    return [
        operand(torch.float16, *shape, transposed=transposed and len(shape) > 1, seed=seed)
        for seed, (shape, transposed) in enumerate(zip(shapes, transposes, strict=True))
    ]


@pytest.mark.parametrize("transposes", TRANSPOSES)
@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
def test_batches_and_vectors_broadcast_as_in_torch(backend, transposes, shapes):
    check(backend, *broadcast_operands(shapes, transposes), *transposes)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.mT,
        lambda x: torch._neg_view(x[0]),
        lambda x: x[:, 1:21, 3:23],
        lambda x: x[:, ::2, ::2].mT,
        lambda x: x[1].expand(3, -1, -1),
        lambda x: x[:, :1].expand(-1, 40, -1),
        lambda x: x.flatten()[1:401].view(20, 20),
    ],
)
def test_views(backend, view):
    x = operand(torch.bfloat16, 3, 40, 40).to(backend.device)
    before = x.clone()
    check(backend, view(x), view(x))
    assert torch.equal(x, before)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_float32_results_are_not_rounded(backend, dtype):
    check(backend, *operands(dtype, 5, 70, 300, (False, True)), out_dtype=torch.float32)


def test_autocast_changes_nothing(backend):
    arguments = operands(torch.float16, 5, 7, 300, (False, False))
    with torch.autocast(backend.device, torch.bfloat16):
        check(backend, *arguments)
        check(backend, *arguments, out_dtype=torch.float32)


def test_int8_is_exact_at_the_greatest_depth(backend):
    a = torch.full((2, 131_071), -128, dtype=torch.int8)
    check(backend, a, a, False, True)


def test_nan_and_infinity_stay_in_their_row():
    a, b = torch.ones(20, 40, dtype=torch.float16), torch.ones(40, 20, dtype=torch.float16)
    a[3, 39], a[19, 0] = torch.nan, torch.inf
    with hans_npu.simulate():
        torch.testing.assert_close(matmul(a, b), a @ b, equal_nan=True)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (((2, 3), "half"), ((4, 5), "half"), {}, r"\(2, 3\) by b of shape \(4, 5\): K is 3 .* 4"),
        (((2, 3), "half"), ((3, 5), "half"), {"transpose_b": True}, r"\(3, 5\), transposed: K"),
        (((2, 1, 3), "half"), ((4, 3, 5), "half"), {}, r"\(2, 1, 3\).*sizes 2 and 4 do not"),
        (((), "half"), ((3,), "half"), {}, r"shape \(\).*at least one dimension"),
        (((3,), "half"), ((3,), "bfloat16"), {}, "not torch.float16 and torch.bfloat16"),
        (((3,), "float"), ((3,), "float"), {}, "not torch.float32 and torch.float32"),
        (((3,), "int8"), ((3,), "int8"), {"out_dtype": torch.float32}, "must be torch.int32, not"),
        (((3,), "half"), ((3,), "half"), {"out_dtype": torch.bfloat16}, "not torch.bfloat16"),
        (((131_072,), "int8"), ((131_072,), "int8"), {}, "when K is over 131071"),
    ],
)
def test_errors_show_what_was_given(device, a, b, options, message):
    a, b = (torch.zeros(shape, dtype=getattr(torch, name), device=device) for shape, name in (a, b))
    with pytest.raises(ValueError, match=message):
        matmul(a, b, **options)


@pytest.mark.parametrize("transposes", TRANSPOSES)
@pytest.mark.parametrize(
    "shapes", [((5, 20), (20, 7)), ((0, 5, 20), (20, 7)), *BROADCASTS], ids=str
)
def test_gradients_match_float64(backend, transposes, shapes):
    given = broadcast_operands(shapes, transposes)
    ours = [x.to(backend.device, copy=True).requires_grad_() for x in given]
    exact = [x.double().requires_grad_() for x in given]
    product = torch.matmul(
        *(x.mT if flag and x.ndim > 1 else x for x, flag in zip(exact, transposes, strict=True))
    )
    grad = operand(torch.float16, *product.shape, seed=2)
    product.backward(grad.double())
    with backend.active():
        matmul(*ours, *transposes).backward(grad.to(backend.device))
    for x, expected in zip(ours, exact, strict=True):
        torch.testing.assert_close(x.grad.cpu().double(), expected.grad, rtol=2**-10, atol=1e-5)


@pytest.mark.parametrize("varied", [0, 1])
def test_forward_mode(backend, varied):
    pair = [x.to(backend.device) for x in broadcast_operands([(5, 20), (20, 7)], (False, True))]
    changes = list(pair)
    changes[varied] = operand(torch.float16, *pair[varied].shape, seed=2).to(backend.device)
    with backend.active(), forward_ad.dual_level():
        pair[varied] = forward_ad.make_dual(pair[varied], changes[varied])
        result = matmul(*pair, False, True, out_dtype=torch.float32)
        assert_product(forward_ad.unpack_dual(result).tangent, *changes, False, True)


def test_gradients_of_float32_results_and_of_gradients():
    a, b = (x.requires_grad_() for x in broadcast_operands([(5, 20), (20, 7)], (False, False)))
    (grad_a,) = torch.autograd.grad(
        matmul(a, b, out_dtype=torch.float32).sum(), a, create_graph=True
    )
    assert_product(grad_a, torch.ones(5, 7), b, False, True)
    grad_a.sum().backward()
    assert torch.equal(b.grad, torch.full_like(b, 5))


@pytest.mark.parametrize(
    ("dtype", "shapes", "transposes", "options"),
    [
        (torch.bfloat16, ((3, 5, 20), (7, 20)), (False, True), {"out_dtype": torch.float32}),
        (torch.float16, ((20,), (2, 20, 7)), (), {}),
        (torch.int8, ((20, 5), (20, 7)), (True, False), {}),
    ],
)
def test_opcheck(backend, dtype, shapes, transposes, options):
    tensors = [
        operand(dtype, *shape).to(backend.device).requires_grad_(dtype.is_floating_point)
        for shape in shapes
    ]
    with backend.active():
        backend.opcheck(matmul.default, (*tensors, *transposes), options)
