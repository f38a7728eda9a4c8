"""Starts ranks on loopback."""

import os
import subprocess
import sys


def torchrun(ranks, *arguments, **options):
    """What the ranks printed. All must end well."""
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*command, *map(str, arguments)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=400,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
