"""Parses the command line before anything heavy is imported, and handles signals."""

import os
import signal
import sys
from collections.abc import Sequence

from hans_npu_cli.arguments import parser

_KILLED_BY = 128
# What terminals, users and job schedulers send, and would end the process at once.
_STOPS = (
    *(signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU),
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    # One that is ignored stays so, as nohup asks.
    before = {n: signal.signal(n, _stop) for n in _STOPS if signal.getsignal(n) != signal.SIG_IGN}
    try:
        from hans_npu_cli import commands

        code = commands.run(arguments)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        print("hans-npu: interrupted", file=sys.stderr)
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _KILLED_BY + signal.SIGPIPE
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _stop(number: int, _frame: object) -> None:
    """As an exception, so that unfinished output is removed, and only once, so that it all is."""
    for other in _STOPS:
        if signal.getsignal(other) is _stop:
            signal.signal(other, signal.SIG_IGN)
    sys.exit(_KILLED_BY + number)
