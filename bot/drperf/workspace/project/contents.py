"""All that a run is to measure: suites, ordinary tests and scripts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.model import COMMAND_SUITE, Script, script_titles
from drperf.worker.suites.files import is_named_for_benchmarks
from drperf.workspace.project.suite import find_suites, require_paths


@dataclass(frozen=True)
class Contents:
    suites: tuple[str, ...] = ()  # files and folders, and `COMMAND_SUITE` if there are commands
    tests: tuple[str, ...] = ()
    scripts: tuple[Script, ...] = ()
    named: tuple[str, ...] = ()  # the suites that the user gave, and that were not just found

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.suites, *self.tests, *script_titles(self.scripts))

    @property
    def places(self) -> tuple[str, ...]:
        """Where it all lies. A module is as hard to place as a command."""
        scripts = (script.file or COMMAND_SUITE for script in self.scripts)
        return tuple(dict.fromkeys([*self.suites, *self.tests, *scripts]))

    @property
    def shared(self) -> tuple[str, ...]:
        """The suites of which head's version runs on both sides. Other scripts are under test."""
        files = (script.file for script in self.scripts if script.file)
        return (*self.suites, *(f for f in files if is_named_for_benchmarks(PurePosixPath(f))))


def find_contents(checkouts: Sequence[Path], config: Config) -> Contents:
    files = [each.file for each in config.scripts if each.file]
    for file in require_paths("the script", files, checkouts):
        if not any((top / file).is_file() for top in checkouts):
            raise DrPerfError(f"the script {file} is no file; for a package, write `-m {file}`")
    tests = require_paths("the path of tests", config.tests, checkouts)
    if config.wants_no_suite:
        return Contents(config.suites, tests, config.scripts)
    suites = find_suites(checkouts, config.suites, required=not (tests or config.scripts))
    return Contents(suites, tests, config.scripts, suites if config.suite else ())
