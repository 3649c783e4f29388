"""plan.json: the commits and the settings that the plan step hands to the other two."""

import posixpath
from collections.abc import Callable
from functools import cached_property
from typing import Literal

from pydantic import Field

from drperf.config import Config, ReadFile, load_config, parse_config
from drperf.errors import DrPerfError
from drperf.github.runner.inputs import Inputs
from drperf.model import Past, Record, Sha
from drperf.model.entry import Wanted
from drperf.storage import reading

# Config keys that are inputs too. Thresholds are not: a pull request can edit its workflow.
_INPUTS = ("comment", "check", "notify", "opt_in", "skip_drafts", "shards")
_LISTS = ("suite", "paths")


class Policy(Record):
    """The settings of a run: the base branch's config and templates, under the inputs."""

    name: str = ""  # tells several suites or runners on one pull request apart
    inputs: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    config_file: str | None = None
    # The config's files by name, as Latin-1, which keeps any bytes whole in JSON.
    files: dict[str, str] = Field(default_factory=dict)
    templates: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_inputs(cls, given: Inputs, exists: Callable[[str], bool] = lambda _: False) -> "Policy":
        """The policy of the inputs alone, which holds until the base branch has been read."""
        values = {key: given.text(key.replace("_", "-")) for key in _INPUTS}
        lists = {key: given.paths(key, exists) for key in _LISTS}
        inputs = {key: value for key, value in (values | lists).items() if value}
        Config().with_flags(inputs, "the input ")
        return cls(name=given.name, inputs=inputs)

    def with_files(self, read: ReadFile, config_file: str | None) -> "Policy":
        from drperf.report.markdown import TEMPLATES

        files = {}

        def keep(name: str) -> bytes | None:
            if (data := read(name)) is not None:
                files[name] = data.decode("latin-1")
            return data

        config_file = config_file and posixpath.normpath(config_file)
        templates = []
        if folder := _load(keep, config_file).templates:
            for name in TEMPLATES:
                if (source := read(posixpath.normpath(f"{folder}/{name}"))) is not None:
                    templates.append((name, reading.decode(source)))
            if not templates:
                raise DrPerfError(f"templates: {folder} holds none of {', '.join(TEMPLATES)}")
        return Policy(
            name=self.name,
            inputs=self.inputs,
            config_file=config_file,
            files=files,
            templates=tuple(templates),
        )

    @cached_property
    def config(self) -> Config:
        files = {name: text.encode("latin-1") for name, text in self.files.items()}
        return _load(files.get, self.config_file).with_flags(self.inputs)


def _load(read: ReadFile, config_file: str | None) -> Config:
    if config_file is None:
        return load_config(read)
    if (data := read(config_file)) is None:
        raise DrPerfError(f"there is no {config_file}, which the input config names")
    return parse_config(data, config_file)


class Plan(Record):
    format: Literal[1] = 1
    repository: str
    number: int  # of the pull request; 0 for the history of main
    base_name: str
    base: Sha  # the merge base. For the history it is head, whose files set the runner up.
    head: Sha
    latest: Sha | None = None  # the pull request's head at the time
    policy: Policy = Policy()
    keyword: str | None = None  # of `/perf rerun -k`
    started: float = 0  # puts runs in order
    check: int | None = None  # the check run that is in progress
    past: Past = Past()
    wanted: tuple[Wanted, ...] = ()  # the comparisons, if it is for the history
