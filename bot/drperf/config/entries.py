"""The tables that say what to run: `[[commands]]` and `[[scripts]]`."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, field_validator, model_validator

from drperf.config import values
from drperf.config.table import Entry
from drperf.config.values import Several, Text
from drperf.judge.metrics import METRICS
from drperf.model import COMMAND_SUITE, PARITY_SUITE, Command, Figure, Script, script_titles
from drperf.spelling import quoted

_PYTHON = re.compile(r"\s*python[\d.]*\s+(-u\s+)?")
_LAUNCHERS = re.compile(r"torchrun|accelerate|deepspeed|mpirun|torch\.distributed\.(run|launch)")
_SHELL = {"|", "||", "&&", ";", ">", ">>", "<", "2>&1"}
_FUNCTION = re.compile(r"[\w./-]+:\w+(\.\w+)*")


class PrintedFigure(Entry, Figure):
    """A number to take from a command's output."""

    model_config = ConfigDict(extra="forbid")

    name: Text
    """Its metric's name."""
    pattern: Text
    """A regular expression. The number is the first group of its last match."""
    unit: Text = ""
    """Such as `ms` or `samples/s`."""
    better: values.Better | None = None
    """Needed unless the unit says which way is better."""

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if name in METRICS or not name.strip():
            raise ValueError(f"{quoted(name)} is taken; give the figure a name such as `latency`")
        return name

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern).groups
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{quoted(pattern)} is no regular expression: {error}") from None
        if not groups:
            raise ValueError(f"{quoted(pattern)} needs brackets around the number, as in ([0-9.]+)")
        return pattern


class NamedCommand(Entry, Command):
    """A command line that is timed as a benchmark, or that reports figures of its own."""

    model_config = ConfigDict(extra="forbid")

    name: Text
    run: Text
    setup: Text | None = None
    figures: Several[PrintedFigure] = ()
    """Numbers to take from its output."""
    results: Text | None = None
    """A file that it writes, in a format that `drperf diff` reads."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _require_distinct("figures", (figure.name for figure in self.figures))
        if self.results is not None and not _is_inside(self.results):
            raise ValueError(f"results must be a file in the repository, not {self.results!r}")
        return self


class NamedScript(Entry, Script):
    """A Python script that is measured at its timing calls, or else a step at a time."""

    model_config = ConfigDict(extra="forbid")

    run: Text
    """A file or `-m module`, with its arguments."""
    name: Text | None = None
    """Its ids begin with this, or else with the file."""
    processes: values.Ranks = 1
    """Ranks, which are started as torchrun starts them."""
    step: Text | None = None
    """The `module:function` whose return ends a step. By default, the optimizer's step does."""

    @field_validator("run")
    @classmethod
    def _is_a_script(cls, run: str) -> str:
        if python := _PYTHON.match(run):
            run = run[python.end() :]
        script = Script.model_construct(run=run)
        if script.words in ([], ["-m"]) or script.target.startswith("-") or "=" in script.target:
            raise ValueError(f"{quoted(run)} must begin with a file or `-m module`")
        if _LAUNCHERS.fullmatch(script.target):
            raise ValueError(f"leave out {script.target}, and give its ranks as `processes`")
        if odd := _SHELL.intersection(shlex.split(run, posix=False)):
            raise ValueError(f"no shell reads its {min(odd)}; put such a line under `commands`")
        if script.file and not _is_inside(script.file):
            raise ValueError(f"the script {script.file} is outside the repository")
        return run

    @field_validator("name")
    @classmethod
    def _can_begin_an_id(cls, name: str | None) -> str | None:
        if name is not None and ("::" in name or name.strip() in ("", COMMAND_SUITE, PARITY_SUITE)):
            raise ValueError(f"{quoted(name)} cannot begin an id; choose another name")
        return name

    @field_validator("step")
    @classmethod
    def _names_a_function(cls, step: str | None) -> str | None:
        if step is not None and not _FUNCTION.fullmatch(step):
            raise ValueError(f"{quoted(step)} is not like engine.loop:Engine.step")
        return step


def _is_inside(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return bool(parts) and parts[0] != "/" and ".." not in parts


def _require_distinct(what: str, names: Iterable[str]) -> None:
    for name, uses in Counter(names).items():
        if uses > 1:
            raise ValueError(f"two {what} are named {name!r}")


def _from_names(value: object) -> object:
    """`train = "command line"` and `[commands.train]` are short for a table with that name."""
    if not isinstance(value, dict):
        return value
    if {"name", "run"} <= set(map(str.lower, value)):  # one command, under single brackets
        return [value]
    return [
        {"name": name, **(rest if isinstance(rest, dict) else {"run": rest})}
        for name, rest in value.items()
    ]


def _from_lines(value: object) -> object:
    """`"train.py --fast"` is short for a table with only that `run`."""
    if isinstance(value, dict):
        value = [value] if "run" in map(str.lower, value) else _from_names(value)
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, list | tuple):
        return value
    return [{"run": each} if isinstance(each, str) else each for each in listed]


def _distinct_commands(commands: tuple[NamedCommand, ...]) -> tuple[NamedCommand, ...]:
    _require_distinct("commands", (command.name for command in commands))
    return commands


def _distinct_scripts(scripts: tuple[NamedScript, ...]) -> tuple[NamedScript, ...]:
    _require_distinct("scripts", (script.name for script in scripts if script.name))
    if len(script_titles(scripts)) < len(scripts):
        raise ValueError("two scripts would have the same ids; give each a `name`")
    return scripts


Commands = Annotated[
    tuple[NamedCommand, ...],
    BeforeValidator(_from_names, json_schema_input_type=list[NamedCommand] | dict[str, str]),
    AfterValidator(_distinct_commands),
]
Scripts = Annotated[
    tuple[NamedScript, ...],
    BeforeValidator(_from_lines, json_schema_input_type=list[NamedScript | str]),
    AfterValidator(_distinct_scripts),
]
