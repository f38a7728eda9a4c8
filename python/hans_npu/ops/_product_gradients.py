"""The derivatives of the product operators, with respect to x and the bias."""

import math
from typing import Any

import torch

from hans_npu.ops import _panels
from hans_npu.ops._autograd import run_forward
from hans_npu.ops._groups import chosen_groups
from hans_npu.ops._reader import Reader, Weight


class Linear(torch.autograd.Function):
    """Saves the stream, not the weight, so that training holds no more memory than serving."""

    @staticmethod
    def forward(operator: Any, reader: Reader, *arguments: Any) -> torch.Tensor:
        return run_forward(operator, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.operator, ctx.reader, x, stream, ctx.width, _, ctx.exact = inputs
        ctx.columns = x.shape[-1]
        ctx.save_for_backward(stream)
        ctx.save_for_forward(stream)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (grad,), (stream,) = grads, ctx.saved_tensors
        matrix = grad.reshape(math.prod(grad.shape[:-1]), ctx.width)
        of_x = None
        if ctx.needs_input_grad[2]:
            weight = Weight(stream, 1, ctx.width, ctx.columns, grad.dtype)
            of_x = _panels.transposed_product(ctx.reader, matrix, weight, 0, ctx.exact)
            of_x = of_x.view(*grad.shape[:-1], ctx.columns)
        of_bias = matrix.sum(0) if ctx.needs_input_grad[5] else None
        return None, None, of_x, None, None, of_bias, None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor | None) -> torch.Tensor:
        (stream,) = ctx.saved_tensors
        return ctx.operator(tangents[2], stream, ctx.width, tangents[5], ctx.exact)


class Grouped(Linear):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.operator, ctx.reader, x, stream, ctx.width, sizes, _, ctx.exact = inputs
        ctx.columns = x.shape[-1]
        ctx.save_for_backward(stream, sizes)
        ctx.save_for_forward(stream, sizes)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (grad,), (stream, sizes) = grads, ctx.saved_tensors
        weight = Weight(stream, len(sizes), ctx.width, ctx.columns, grad.dtype)
        of_x = grad.new_zeros(len(grad), ctx.columns) if ctx.needs_input_grad[2] else None
        of_bias = grad.new_zeros(len(sizes), ctx.width) if ctx.needs_input_grad[6] else None
        for group, rows in chosen_groups(sizes, len(grad)):
            part = grad[rows]
            if of_x is not None:
                of_x[rows] = _panels.transposed_product(ctx.reader, part, weight, group, ctx.exact)
            if of_bias is not None:
                of_bias[group] = part.sum(0)
        return None, None, of_x, None, None, None, of_bias, None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor | None) -> torch.Tensor:
        stream, sizes = ctx.saved_tensors
        return ctx.operator(tangents[2], stream, ctx.width, sizes, tangents[6], ctx.exact)
