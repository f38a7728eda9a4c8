import subprocess
import sys
from pathlib import Path

import pytest

from hans_npu import CorruptDataError
from hans_npu.integrations.dcp import CompressedReader, is_complete

HERE = Path(__file__).parent


def test_two_ranks_save_for_one_and_three_and_a_killed_save_changes_nothing(tmp_path):
    jobs = ["save,last,2", "die,last,2", "die,new,2", "load,last,1", "load,last,3"]
    command = [sys.executable, HERE / "job.py", *jobs]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    # torch 2.10's gloo prints there too.
    lines = [line.partition(" ") for line in done.stdout.splitlines()]
    codes = [code for job, _, code in lines if job in jobs]
    assert codes == ["0 0", "1 -9", "1 -9", "0", "0 0 0"], done.stderr
    assert len(list((tmp_path / "last").glob("rank1-*"))) == 2

    assert is_complete(tmp_path / "last") and not is_complete(tmp_path / "new")
    with pytest.raises(CorruptDataError, match="incomplete: its save never finished"):
        CompressedReader(tmp_path / "new").read_metadata()
