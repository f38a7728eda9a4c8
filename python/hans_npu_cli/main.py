"""Parses the command line before anything heavy is imported, and handles signals."""

import os
import signal
import sys
from collections.abc import Sequence

from hans_npu_cli.arguments import parser

_KILLED_BY = 128


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    # As an exception, so that unfinished output is removed.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_KILLED_BY + number))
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
        signal.signal(signal.SIGTERM, before)
