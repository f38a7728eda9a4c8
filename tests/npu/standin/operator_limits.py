"""The dtypes and ranks that CANN's operators take on an Atlas A2 or A3.

op-plugin sends each torch operator to the aclnn function named here. That function's page,
docs/<name>.md in CANN's ops-math or ops-nn, gives its limits. torch_npu's own list of APIs names
the dtypes that were tried, not those that fail, so only its stated restrictions are used.
"""

import dataclasses
import sys

import torch
from torch.utils._pytree import tree_leaves

FLOATS = frozenset({torch.bfloat16, torch.float16, torch.float32})
INTEGERS = frozenset({torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})
UNSIGNED = frozenset({torch.uint16, torch.uint32, torch.uint64})
COMPLEX = frozenset({torch.complex64, torch.complex128})
NUMBERS = FLOATS | INTEGERS | {torch.float64}
REAL = NUMBERS | {torch.bool}


@dataclasses.dataclass(frozen=True)
class Limit:
    function: str
    dtypes: frozenset[torch.dtype]
    most_dims: int = 8


COPY = Limit("aclnnInplaceCopy", REAL | UNSIGNED | COMPLEX)
# torch_npu: docs/zh/api/native_api/pytorch_2-13-0/torch-Tensor.md, at copy_.
COPY_OF_INT16 = Limit("Tensor.copy_", COPY.dtypes, 5)
LIMITS = {
    "copy_": COPY,
    "clone": COPY,
    "zero": Limit("aclnnInplaceZero", REAL | COMPLEX | {torch.uint16}),
    "zeros": Limit("aclnnInplaceZero", REAL | COMPLEX | {torch.uint16}),
    "zeros_like": Limit("aclnnInplaceZero", REAL | COMPLEX | {torch.uint16}),
    "fill": Limit("aclnnInplaceFillScalar", REAL | UNSIGNED | COMPLEX),
    "arange": Limit("aclnnArange", FLOATS | {torch.float64, torch.int32, torch.int64}),
    "cat": Limit("aclnnCat", REAL | {torch.complex64}),
    "stack": Limit("aclnnStack", REAL | UNSIGNED | COMPLEX, 7),
    "index": Limit("aclnnIndex", REAL),
    "index_put": Limit("aclnnIndexPutImpl", REAL),
    "_index_put_impl": Limit("aclnnIndexPutImpl", REAL),
    "index_select": Limit("aclnnIndexSelect", REAL | UNSIGNED | COMPLEX),
    "index_add": Limit("aclnnIndexAdd", REAL),
    "gather": Limit("aclnnGather", REAL | UNSIGNED),
    "scatter": Limit("aclnnScatter", REAL | COMPLEX),
    "nonzero": Limit("aclnnNonzero", REAL),
    "aminmax": Limit("aclnnAminmax", REAL),
    "max": Limit("aclnnMax", REAL),
    "min": Limit("aclnnMin", REAL),
    "sum": Limit("aclnnReduceSum", REAL | COMPLEX),
    "cumsum": Limit("aclnnCumsum", NUMBERS | COMPLEX),
    "any": Limit("aclnnAny", REAL),
    "all": Limit("aclnnAll", REAL),
    "equal": Limit("aclnnEqual", REAL | UNSIGNED),
    "eq": Limit("aclnnEqScalar", REAL | COMPLEX),
    "lt": Limit("aclnnLtScalar", REAL | UNSIGNED),
    "ne": Limit("aclnnNeTensor", REAL | COMPLEX | {torch.uint64}),
    "ge": Limit("aclnnGeScalar", REAL | UNSIGNED),
    "gt": Limit("aclnnGtScalar", REAL | UNSIGNED),
    "bitwise_or": Limit("aclnnBitwiseOrTensor", INTEGERS | UNSIGNED | {torch.bool}),
    "clamp": Limit("aclnnClamp", NUMBERS),
    "argsort": Limit("aclnnSort", REAL - {torch.float64}),
    "where": Limit("aclnnSWhere", REAL | UNSIGNED | COMPLEX),
    "cummax": Limit("aclnnCummax", REAL - {torch.bfloat16}),
    "_cummax_helper": Limit("aclnnCummax", REAL - {torch.bfloat16}),
    "sort": Limit("aclnnSort", REAL - {torch.float64}),
    "add": Limit("aclnnAdd", REAL | COMPLEX),
    "sub": Limit("aclnnSub", REAL | COMPLEX),
    "mul": Limit("aclnnMul", REAL | COMPLEX),
    "neg": Limit("aclnnNeg", NUMBERS - {torch.uint8, torch.int16} | COMPLEX),
    "remainder": Limit(
        "aclnnRemainderTensorScalar", FLOATS | {torch.float64, torch.int32, torch.int64}
    ),
    "mm": Limit("aclnnMm", FLOATS),
    "addmm": Limit("aclnnAddmm", FLOATS),
    "bmm": Limit("aclnnBatchMatMul", FLOATS),
    "matmul": Limit("aclnnMatmul", FLOATS, 6),
}


class Unsupported(BaseException):
    """No Exception, so that a test that expects an error does not pass on this one."""


def require_supported(operator, args, kwargs):
    name = operator.overloadpacket.__name__
    tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    if name == "_local_scalar_dense" or (name == "copy_" and _is_transfer(*args[:2])):
        return
    limit = LIMITS.get(name) or LIMITS.get(name.removesuffix("_"))
    if limit is None:
        if _called_by_the_package():
            raise Unsupported(f"hans_npu calls {operator}: add its limits to {__name__}.py")
        return
    if name == "copy_" and args[0].dtype == torch.int16:
        limit = COPY_OF_INT16
    # Indices have limits of their own, which torch shares.
    values = tensors[:1] if "index" in name or name in ("gather", "scatter") else tensors
    for x in values:
        if x.is_cpu or (name == "copy_" and x.numel() == 0):
            continue
        if x.dtype not in limit.dtypes or x.dim() > limit.most_dims:
            raise Unsupported(f"{limit.function} does not take {x.dtype} of {x.dim()} dimensions")


def _is_transfer(to, source):
    """torch_npu's CopyKernelOpApi.cpp: to or from the host, contiguous data needs no operator."""
    on_device = source if to.is_cpu else to
    return to.is_cpu != source.is_cpu and on_device.is_contiguous() and on_device.shape == to.shape


def _called_by_the_package():
    """Not by a test or a library, nor by a tensor of ours that only passes on its user's call."""
    frame = sys._getframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module == "torch._subclasses.schema_check_mode":  # opcheck compares the arguments.
            return False
        package = module.partition(".")[0]
        if package not in ("torch", "torch_npu", "contextlib", "simulated_card", __name__):
            passes_on = module == "hans_npu._layers.weight_dispatch"
            passes_on |= frame.f_code.co_name.startswith("__torch_")
            return package == "hans_npu" and not passes_on
        frame = frame.f_back
    return False
