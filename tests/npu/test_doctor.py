import pytest
import torch

import hans_npu
from hans_npu import doctor
from hans_npu.doctor import _selftests


def test_every_backend_here_passes_every_self_test():
    report = doctor.diagnose()
    assert [check for check in report.checks if check.outcome == "failed"] == []
    assert report.ok
    passed = {(c.backend, c.operator) for c in report.checks if c.outcome == "passed"}
    backends = ["simulator", "simulator (950)", *(f"cpu ({path})" for path in hans_npu.cpu.paths())]
    assert passed >= {(b, operator) for b in backends for operator in _selftests.SELF_TESTS}
    assert report.facts["torch"].startswith(torch.__version__.partition("+")[0])
    assert any(check.backend.startswith("npu") for check in report.checks)


def test_a_failure_is_reported_for_its_backend_alone(monkeypatch):
    def broken_on_scalar(device):
        if (
            hans_npu.cpu.active_path() == "scalar"
            and hans_npu._runtime.backend.simulator.get() is None
        ):
            raise RuntimeError("wrong")

    monkeypatch.setattr(doctor, "SELF_TESTS", {"probe": broken_on_scalar})
    with hans_npu.simulate():
        report = doctor.diagnose()
    assert not report.ok
    assert [check for check in report.checks if check.outcome == "failed"] == [
        doctor.Check("cpu (scalar)", "probe", "failed", "RuntimeError: wrong")
    ]


@pytest.mark.parametrize(
    ("self_test", "operator"),
    [
        ("hans", "decode"),
        ("dense", "dense_decode"),
        ("flat", "flat_decode"),
        ("flat_linear", "flat_linear"),
        ("delta", "delta_encode"),
        ("repeat_interleave", "repeat_interleave"),
        ("sort", "sort"),
        ("matmul", "matmul"),
    ],
)
def test_a_self_test_notices_one_wrong_bit(monkeypatch, self_test, operator):
    real = getattr(torch.ops.hans, operator)

    def faulty(*args, **kwargs):
        result = real(*args, **kwargs)
        (result[0] if isinstance(result, tuple) else result).view(-1).view(torch.uint8)[40] ^= 1
        return result

    monkeypatch.setattr(torch.ops.hans, operator, faulty)
    with pytest.raises(_selftests.Mismatch, match="in 1 bytes"):
        _selftests.SELF_TESTS[self_test]("cpu")
