"""The action's inputs, read as people write them. A blank one counts as not given."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from drperf import units
from drperf.errors import DrPerfError
from drperf.spelling import keyword, quoted, suggest

Value = TypeVar("Value")

_NAME = re.compile(r"(?=.{1,40}$)[A-Za-z0-9]+([-_][A-Za-z0-9]+)*")
# Quoted, or up to a space or a comma; those between brackets belong to a test's id.
_PATH = re.compile(r""""([^"]+)"|'([^']+)'|((?:\[[^\]]*\]|[^\s,])+)""")
_DEVICE = r"(?:\d+(?::\d+)?|(?:GPU|MIG)-[\w/-]+)"
_DEVICES = re.compile(rf'(?:device=)?"?({_DEVICE}(?:,{_DEVICE})*)"?')

# The inputs that action.yml declares. A test keeps the two in step.
FOR_CONTAINERS = (
    *("image", "packages", "setup", "setup-files", "shm-size", "container-options"),
    "timeout-minutes",
)
FOR_ANY_JOB = (
    *("token", "gpus", "fail-on-regression", "name", "config", "suite", "comment", "check"),
    *("notify", "opt-in", "skip-drafts", "paths", "shards", "history", "base-file", "head-file"),
    *("higher-is-better", "lower-is-better", "allow-removed", "step", "shard", "measure-result"),
)


@dataclass(frozen=True)
class Inputs:
    environ: Mapping[str, str] = field(repr=False)

    def text(self, name: str) -> str | None:
        # The runner keeps the hyphens of an input's name, but a shell cannot.
        variable = f"INPUT_{name.upper()}"
        value = self.environ.get(variable) or self.environ.get(variable.replace("-", "_"), "")
        return value.replace("\ufeff", "").strip() or None

    def parsed(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        try:
            return None if (text := self.text(name)) is None else parse(text)
        except ValueError as error:
            raise DrPerfError(f"the input {name}: {error}") from None

    def switch(self, name: str) -> bool:
        return bool(self.parsed(name, units.parse_switch))

    def lines(self, name: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, (self.text(name) or "").splitlines())))

    def paths(self, name: str, exists: Callable[[str], bool]) -> tuple[str, ...]:
        """An input's paths, one to a line. A lone line is split, unless such a path exists."""
        lines = self.lines(name)
        if len(lines) != 1 or (len(parts := _PATH.findall(lines[0])) > 1 and exists(lines[0])):
            return lines
        return tuple(map("".join, parts))

    def unused_without_containers(self) -> Iterator[str]:
        """A warning for each INPUT_ variable that does nothing. No runner checks their names."""
        for variable in sorted(name for name in self.environ if name.startswith("INPUT_")):
            name = keyword(variable.removeprefix("INPUT_"))
            if name in FOR_CONTAINERS and self.text(name):
                yield f"The input {name} has no effect without containers."
            elif name not in (*FOR_CONTAINERS, *FOR_ANY_JOB):
                yield f"{variable} is no input; {suggest(name, FOR_ANY_JOB, 'it is ignored.')}"

    @property
    def name(self) -> str:
        """Tells several suites or runners on one pull request apart."""
        return self.parsed("name", parse_name) or ""

    @property
    def artifact_prefix(self) -> str:
        return f"drperf.{self.name or 'default'}"

    @property
    def gpus(self) -> str | None:
        """The GPUs, as `docker run --gpus` takes them."""
        return self.parsed("gpus", _parse_gpus)


def parse_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError(f"{quoted(text)} must be short and like cuda-12")
    return text


def _parse_gpus(text: str) -> str | None:
    word = keyword(text)
    if word in ("none", "false", "no", "off", "0"):
        return None
    if word in ("all", "true", "yes", "on"):
        return "all"
    if word.isalpha():
        hint = suggest(word, ("all", "none"), "write all, a count or device=0")
        raise ValueError(f"{quoted(text)} names no GPUs; {hint}")
    written = "".join(text.split()).strip("'")
    if not written.isdecimal() and (listed := _DEVICES.fullmatch(written)):
        # Docker reads the value as CSV, in which only quotes keep a list in one field.
        return f'"device={listed[1]}"' if "," in listed[1] else f"device={listed[1]}"
    return written
