"""Follows a page as its reader would: in order, in one folder, and in one Python session."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import torch

from hans_npu_cli.main import main
from manual.steps import Needs, steps

# torchrun takes its defaults from these. They keep the ranks on loopback, at a free port.
_LOOPBACK = {
    "PET_RDZV_BACKEND": "c10d",
    "PET_RDZV_ENDPOINT": "127.0.0.1:0",
    "PET_LOCAL_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}


class Reader:
    """Works in the current folder, and passes over the steps that need what it does not have."""

    def __init__(self, *has):
        self.has, self.names = {Needs.NOTHING, *has}, {"__name__": "__main__"}

    def follow(self, page):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            for step in steps(page):
                if step.needs in self.has:
                    self.take(step)

    def take(self, step):
        block = step.block
        if "file" in block.options:
            Path(block.options["file"]).write_text(step.code)
        elif block.language == "python":
            # A traceback then gives the line of the page.
            exec(compile("\n" * block.line + step.code, block.page, "exec"), self.names)
        elif re.fullmatch(r"hans-npu [^|&;<>$*~`]*", step.code):
            assert _hans_npu(shlex.split(step.code)[1:]) == 0, f"{block}: {step.code}"
        else:
            print(shell(step.code), end="")


def _hans_npu(arguments):
    """In this process, since a new one would spend seconds on importing torch."""
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


def shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        env=os.environ | _LOOPBACK | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout
