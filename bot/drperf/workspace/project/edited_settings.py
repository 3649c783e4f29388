"""What a change does to Dr. Perf's own settings, where the run uses the changed ones."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from drperf.config import Config, folder_reader, load_config
from drperf.errors import DrPerfError
from drperf.model import COMMAND_SUITE, script_titles
from drperf.text import first_few
from drperf.worker.suites import defines_benchmarks, is_config
from drperf.worker.suites.files import files, is_within
from drperf.workspace.project.suite import find_suites

# Those that decide what is measured, or what is flagged.
_WEIGHTY = (
    *("suite", "k", "pytest_args", "shard", "commands", "parity", "threshold", "overrides"),
    *("scripts", "tests"),
    *("memory_limit", "timeout", "threads", "gpu", "import_path", "build", "install_dependencies"),
)


def settings_warnings(base: Path, head: Path, used: Config, suites: tuple[str, ...]) -> list[str]:
    """The action uses base's settings, and a flag overrides both sides', so neither is warned."""
    before, after = _config_in(base), _config_in(head)
    keys = [key for key in _WEIGHTY if getattr(before, key) != getattr(after, key)]
    keys = [key for key in keys if getattr(used, key) == getattr(after, key)]
    if not keys:
        return []
    spelled = ", ".join(f"`{key.replace('_', '-')}`" for key in keys)
    warnings = [f"This change edits Dr. Perf's settings, and the run used the new {spelled}."]
    dropped = list(_dropped_files(base, before, suites)) if {"suite", "commands"} & {*keys} else []
    runs = {command.name: command for command in used.commands}
    dropped += [
        f"{COMMAND_SUITE}::{each.name}" for each in before.commands if each.name not in runs
    ]
    edited = [f"{COMMAND_SUITE}::{c.name}" for c in before.commands if runs.get(c.name, c) != c]
    scripts, earlier = script_titles(used.scripts), script_titles(before.scripts)
    dropped += [title for title in earlier if title not in scripts]
    dropped += [path for path in before.tests if not any(is_within(path, t) for t in used.tests)]
    edited += [title for title, script in earlier.items() if scripts.get(title, script) != script]
    for what, names in (("no longer measure", dropped), ("edit", edited)):
        warnings += [f"The new settings {what} {first_few(names)}."] if names else []
    return warnings


def _config_in(checkout: Path) -> Config:
    try:
        return load_config(folder_reader(checkout))
    except DrPerfError:  # as when the change mends it
        return Config()


def _dropped_files(base: Path, before: Config, suites: tuple[str, ...]) -> Iterator[str]:
    """The benchmark files of base's suite that `suites` do not cover whole."""
    with suppress(DrPerfError):
        for suite in find_suites([base], before.suites):
            if suite == COMMAND_SUITE or suite in suites:
                continue
            whole = "::" in suite or is_config(suite)
            for path in [suite] if whole else map(str, files(base, defines_benchmarks, suite)):
                if not any(is_within(path.partition("::")[0], kept) for kept in suites):
                    yield path
