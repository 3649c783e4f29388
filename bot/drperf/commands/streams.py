"""Standard output and error that are ASCII, closed or full must not end in a traceback."""

import io
import os
import sys
from typing import TextIO


def restart_in_utf8() -> None:
    """With ASCII file names, neither we nor a worker could open a path from the config."""
    if sys.getfilesystemencoding() == "ascii":
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONUTF8": "1"})


def accept_any_text() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def finish(stream: TextIO, text: str = "") -> OSError | None:
    """Write and flush. What cannot be written is dropped, or Python would try again at exit."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
