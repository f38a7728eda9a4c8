"""The flat codec has no kernels yet."""


def _refuse(*arguments: object) -> None:
    raise NotImplementedError("the flat codec has no NPU kernels")


encode = decode = gather = linear = grouped_linear = _refuse
