"""`vllm serve`, started as users start it, on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import time
import urllib.request

import pytest

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def serving(command, **options):
    """Gives the server's URL once it answers. Eager, since compiling takes minutes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command += f" --enforce-eager --host 127.0.0.1 --port {port}"
    server = subprocess.Popen(["bash", "-c", command], start_new_session=True, **options)
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 900
        while not _answers(url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"the server did not start: {command}")
            time.sleep(1)
        yield url
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(url):
    try:
        DIRECT.open(f"{url}/health", timeout=600).close()
    except urllib.error.URLError as error:
        if not isinstance(error.reason, ConnectionRefusedError):
            raise
        return False
    return True
