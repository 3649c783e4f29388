"""Arguments in, exit status out. Each command imports what it needs, so that starting is quick."""

import argparse
import gc
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from drperf import __version__
from drperf.commands import streams
from drperf.errors import DrPerfError
from drperf.spelling import keyword, quoted, suggest
from drperf.text import log_safe, one_line

_EXIT_STATUSES = "Exit status: 0 pass, 1 regression or new failure, 2 incomplete or bad input."
_TRACEBACK = "DRPERF_TRACEBACK"


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        streams.restart_in_utf8()
    streams.accept_any_text()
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
        streams.finish(sys.stdout)
        streams.finish(sys.stderr, "drperf: interrupted\n")
        return 130
    except MemoryError:
        pass  # until this block ends, the traceback holds on to what filled the memory
    except BaseException as error:  # left to Python, the status would be 1: "a regression"
        streams.finish(sys.stderr, _last_words(error))
        return 2
    streams.finish(sys.stderr, "drperf: out of memory; give it more, or a smaller file\n")
    return 2


def _last_words(error: BaseException) -> str:
    stuck = streams.finish(sys.stdout)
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


class Parser(argparse.ArgumentParser):
    """Bad usage is one message, like any other mistake."""

    commands: "dict[str, Parser]"

    def error(self, message: str) -> NoReturn:
        if choice := re.search(r"(\w+): invalid choice: '(.*)' \(choose from (.*)\)", message):
            known = choice[3].replace("'", "").split(", ")
            hint = suggest(choice[2], known, f"write one of {', '.join(known)}")
            raise DrPerfError(f"there is no {choice[1].lower()} {quoted(choice[2])}; {hint}")
        raise DrPerfError(f"{message}; see `{self.prog} --help`")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()
        super().exit(status, message)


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


def build_parser() -> Parser:
    # An abbreviation that works today would break when a flag is added.
    parser = Parser(
        prog="drperf",
        description="Find out whether a change makes a project slower, or runs it out of memory.",
        epilog=_EXIT_STATUSES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"drperf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    parser.commands = commands.choices

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    compare = command("compare", "Measure HEAD against its merge base with BASE.")
    compare.epilog = _EXIT_STATUSES
    compare.add_argument("base", metavar="BASE", nargs="?", help="default: the default branch")
    compare.add_argument("head", metavar="HEAD", nargs="?", help="default: the working tree")
    _add_measuring_flags(compare)
    compare.add_argument(
        "--shard", metavar="I/N", help="measure one part of the suite, such as 1/4"
    )
    _add_out(compare)

    report = command("report", "Judge and render a saved run, or all the shards of one.")
    report.epilog = _EXIT_STATUSES
    report.add_argument("runs", metavar="RUN_JSON", nargs="+", type=Path)
    report.add_argument("--threshold", metavar="PERCENT", help="default: the run's own")
    _add_out(report)

    _add_diff_flags(command("diff", "Compare two result files that another tool wrote."))

    _add_bisect_flags(command("bisect", "Find the commit that caused a regression."))

    calibrate = command("calibrate", "Find the smallest change that this machine can detect.")
    calibrate.add_argument(
        "revision", metavar="REV", nargs="?", default="HEAD", help="default: HEAD"
    )
    _add_measuring_flags(calibrate)
    _add_out(calibrate)

    action = command("action", "What the GitHub Action runs.")
    action.add_argument(
        "step",
        nargs="?",
        type=keyword,
        choices=["plan", "measure", "publish"],
        help="default: all three",
    )

    _add_init_flags(command("init", "Write a config and a workflow, and overwrite nothing."))

    doctor = command(
        "doctor", "Check this machine and the project, and say how to mend each fault."
    )
    _add_repo(doctor)
    doctor.add_argument("--python", metavar="EXE", help="has the project's dependencies")

    demo = command("demo", "Measure a small pull request with a slowdown and an OOM.")
    demo.add_argument("--python", metavar="EXE", help="an interpreter that has torch and pytest")
    _add_out(demo)
    return parser


def _add_measuring_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_repo(parser)
    add("--python", metavar="EXE", help="has the project's dependencies; default: the active one")
    add("--suite", metavar="PATH", action="append", help="a file or folder; may be repeated")
    add("-k", metavar="EXPR", help="only the benchmarks that match, as for pytest")
    add("--threshold", metavar="PERCENT", help="the smallest change to flag; default: 3%%")
    add("--memory-limit", metavar="SIZE", help="host memory for each worker, such as 2GiB")
    add("--timeout", metavar="DURATION", help="for one benchmark in one worker; default: 10m")
    add("--budget", metavar="DURATION", help="for the whole run; default: 30m")
    add(
        "--threads", metavar="N", help="for OpenMP and BLAS, unless the suite sets them; default: 1"
    )
    add("--gpu", action="store_true", default=None, help="a run with no GPU is an error")
    add("--gpu-wait", metavar="DURATION", help="for a GPU that is in use; default: 5m")
    add("--schedule", metavar="NAME", help="auto (the default), together or one-at-a-time")


def _add_bisect_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = (
        "The budget is for the whole search. "
        "Exit status: 0 found, 1 the ends do not differ, 2 no single answer or bad input."
    )
    add("good", metavar="GOOD", help="a commit from before the regression")
    add("bad", metavar="BAD", nargs="?", help="a commit that has it; default: HEAD")
    _add_measuring_flags(parser)
    add("--shard", metavar="I/N", help="look for the regression in one part of the suite")
    _add_out(parser)


def _add_diff_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = _EXIT_STATUSES
    add("base_file", metavar="BASE_FILE", type=Path, help="its format is detected")
    add("head_file", metavar="HEAD_FILE", type=Path, help="from the same tool")
    add("--threshold", metavar="PERCENT", help="default: 3%%, with more allowed for timings")
    for flag, meaning in {
        "--higher-is-better": "whose value should go up",
        "--lower-is-better": "whose value should go down",
        "--allow-removed": "that may be missing from head",
    }.items():
        add(flag, metavar="PATTERN", action="append", default=[], help=f"benchmarks {meaning}")
    _add_out(parser)


def _add_init_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_repo(parser)
    add("--suite", metavar="PATH", action="append", help="a file or folder; default: found")
    add("--single-job", action="store_true", help="do everything on the runner, in one job")
    add("--forks", action="store_true", help="also measure pull requests from forks")
    add("--shards", metavar="N", help="split the suite over N runners")
    add("--runner", metavar="LABELS", default="self-hosted,linux", help="default: %(default)s")
    add("--cpu", action="store_true", help="the runner has no GPU")
    add("--action", metavar="OWNER/REPO@REF", help="where your copy of Dr. Perf lives")
    add("--update", action="store_true", help="bring an older release's workflows up to date")


def _add_repo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repo", metavar="DIR", type=Path, default=Path(), help="default: the current folder"
    )


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="for the results; default: a temporary folder"
    )
