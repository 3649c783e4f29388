"""Arguments in, exit status out. Each command imports what it needs, so that starting is quick."""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from drperf.commands.flags import build_parser
from drperf.errors import DrPerfError
from drperf.spelling import quoted, suggest
from drperf.text import log_safe, one_line

_TRACEBACK = "DRPERF_TRACEBACK"


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _restart_in_utf8()
        atexit.register(gc.freeze)  # or Python would search every module for garbage as it exits
    _accept_any_text()
    gc.set_threshold(100_000)  # a large run is millions of objects, and none of them is garbage
    # A cancelled job must clean up as Ctrl-C does. A script's `&` would have us ignore SIGINT.
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else [signal.SIGHUP])):
        signal.signal(number, signal.default_int_handler)
    try:
        args = parse_arguments(sys.argv[1:] if argv is None else argv)
        status = int(import_module(f"drperf.commands.{args.command}").run(args))
        sys.stdout.flush()
        return status
    except SystemExit:  # after --help or --version
        raise
    except KeyboardInterrupt:
        _finish(sys.stdout)
        _finish(sys.stderr, "drperf: interrupted\n")
        return 130
    except MemoryError:
        pass  # until this block ends, the traceback holds on to what filled the memory
    except BaseException as error:  # left to Python, the status would be 1: "a regression"
        _finish(sys.stderr, _last_words(error))
        return 2
    _finish(sys.stderr, "drperf: out of memory; give it more, or a smaller file\n")
    return 2


def _last_words(error: BaseException) -> str:
    stuck = _finish(sys.stdout)
    if isinstance(error, BrokenPipeError):
        return ""  # as under `| head`
    if isinstance(error, DrPerfError):
        message = str(error)
    elif isinstance(error, OSError):
        place = error.filename or (stuck and "cannot write to standard output")
        message = ": ".join(map(str, filter(None, [place, error.strerror or error])))
    else:
        message = (
            f"internal error, {type(error).__name__}: {one_line(str(error), 300)}. "
            f"Please report it, with the output of a run with {_TRACEBACK}=1"
        )
    trace = "".join(traceback.format_exception(error)) if os.environ.get(_TRACEBACK) else ""
    return "".join(f"{log_safe(line)}\n" for line in [*trace.splitlines(), f"drperf: {message}"])


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    args, unknown = parser.parse_known_args(argv)
    if args.command and unknown and argv[0] == args.command:
        # The first pass loses HEAD in `compare BASE -k EXPR HEAD`.
        parser, named = parser.commands[args.command], argparse.Namespace(command=args.command)
        args, unknown = parser.parse_known_intermixed_args(argv[1:], named)
    if flag := next((word.partition("=")[0] for word in unknown if word.startswith("-")), None):
        flags = re.findall(r"(?<=\[)-[\w-]+", parser.format_usage())
        hint = suggest(flag, flags, f"see `{parser.prog} --help`")
        raise DrPerfError(f"`{parser.prog}` has no flag {flag}; {hint}")
    if unknown:
        parser.error(f"{quoted(unknown[0])} is one argument too many (quote a value with spaces)")
    if not args.command:
        parser.error(f"give a command, one of {', '.join(parser.commands)}")
    return args


def _restart_in_utf8() -> None:
    """In an ASCII locale, neither we nor a worker could open a path in another script."""
    if sys.getfilesystemencoding() == "ascii":
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONUTF8": "1"})


def _accept_any_text() -> None:
    """A standard stream that is closed, or takes only ASCII, must not end in a traceback."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _finish(stream: TextIO, text: str = "") -> OSError | None:
    """Write and flush. What cannot be written is dropped, or Python would try again at exit."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
