"""Every command's arguments, flags and help."""

import argparse
import re
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from drperf import __version__
from drperf.errors import DrPerfError
from drperf.spelling import keyword, quoted, suggest

_EXIT_STATUSES = "Exit status: 0 pass, 1 regression or new failure, 2 incomplete or bad input."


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
    _add_comparing_flags(compare)

    _add_selecting_flags(command("list", "Show what would be measured, and what is left out."))

    report = command("report", "Judge and render a saved run, or all the shards of one.")
    report.epilog = _EXIT_STATUSES
    report.add_argument("runs", metavar="RUN_JSON", nargs="+", type=Path)
    report.add_argument("--threshold", metavar="PERCENT", help="default: the run's own")
    _add_out(report)

    _add_diff_flags(command("diff", "Compare two result files that another tool wrote."))

    _add_bisect_flags(command("bisect", "Find the commit that caused a regression."))

    _add_track_flags(command("track", "Add a commit of main to its history."))

    _add_history_flags(command("history", "Find steps and drift in main's history, and plot it."))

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


def _add_selecting_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_repo(parser)
    add("--python", metavar="EXE", help="has the project's dependencies; default: the active one")
    add("--suite", metavar="PATH", action="append", help="a file or folder; may be repeated")
    add("--tests", metavar="PATH", action="append", help="ordinary tests; may be repeated")
    add(
        "--script",
        metavar='"FILE ARGS"',
        action="append",
        help="a script with timing calls or a training loop; may be repeated",
    )
    add("-k", metavar="EXPR", help="only the benchmarks that match, as for pytest")
    add(
        "--pytest-args",
        metavar="ARGS",
        action="extend",
        type=shlex.split,
        help="for pytest, as in --pytest-args='--runslow -m gpu'",
    )


def _add_measuring_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_selecting_flags(parser)
    add("--threshold", metavar="PERCENT", help="the smallest change to flag; default: 3%%")
    add("--memory-limit", metavar="SIZE", help="host memory for each worker, such as 2GiB")
    add("--timeout", metavar="DURATION", help="for one benchmark in one worker; default: 10m")
    add("--budget", metavar="DURATION", help="for the whole run; default: 30m")
    add(
        "--threads", metavar="N", help="for OpenMP and BLAS, unless the suite sets them; default: 1"
    )
    add("--gpu", action="store_true", default=None, help="a run with no GPU is an error")
    add("--gpu-wait", metavar="DURATION", help="for a GPU that is in use; default: 5m")
    add("--cold-l2", action="store_true", default=None, help="take GPU time with a cold L2 cache")
    add("--schedule", metavar="NAME", help="auto (the default), together or one-at-a-time")


def _add_comparing_flags(parser: argparse.ArgumentParser) -> None:
    _add_measuring_flags(parser)
    parser.add_argument("--shard", metavar="I/N", help="measure one part of the suite, such as 1/4")
    parser.add_argument(
        "--untouched",
        metavar="MODE",
        help="for benchmarks that the change cannot reach: check (the default), skip or measure",
    )
    _add_out(parser)


def _add_track_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = (
        "The budget is for the whole command. "
        "Exit status: 0 tracked, whatever it shows; 2 unfinished or bad input."
    )
    add("revision", metavar="REV", nargs="?", default="HEAD", help="default: HEAD")
    add("--since", metavar="REV", help="also every commit from this one on that is not tracked")
    add("--push", action="store_true", help="send the history to the remote")
    _add_history_name(parser)
    _add_comparing_flags(parser)


def _add_history_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "Exit status: 0, or 2 for no history or bad input."
    add("revision", metavar="REV", nargs="?", help="where it ends; default: the default branch")
    _add_repo(parser)
    add("--since", metavar="REV", help="where it starts; default: drift is since the last release")
    add("-k", metavar="EXPR", dest="keyword", help="only the benchmarks that match, as for pytest")
    _add_history_name(parser)
    _add_out(parser)


def _add_history_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", metavar="NAME", help="a history of its own, as the action's name")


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
    add("--history", action="store_true", help="also keep a history of the default branch")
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
