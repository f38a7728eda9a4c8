import pytest
import torch

import hans_npu
from hans_npu._runtime import backend as _backend
from hans_npu._runtime import device as _device

without_cann = pytest.mark.skipif(hans_npu.cann.run_mode() is not None, reason="built with CANN")


@without_cann
def test_an_npu_needs_the_module():
    with pytest.raises(RuntimeError, match=r"no NPU module.*set_env.sh.*--no-build-isolation"):
        _device.backend(0)


@without_cann
def test_emulation_needs_a_build_for_it():
    with pytest.raises(RuntimeError, match="CMAKE_ASC_RUN_MODE=cpu"), hans_npu.cann.emulate():
        pass


def test_other_devices_are_refused():
    with pytest.raises(RuntimeError, match="not on meta"):
        _backend.kernels_for(torch.empty(1, device="meta"))
