"""What `drperf init` proposes to measure in a project that has no suite."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from drperf.workspace.project.candidates import ScriptFound, find_scripts, find_tests

_MOST_TAKEN, _MOST_OFFERED = 2, 8


@dataclass(frozen=True)
class Proposal:
    scripts: tuple[ScriptFound, ...] = ()
    tests: tuple[str, ...] = ()
    # These two are written as comments.
    other_scripts: tuple[ScriptFound, ...] = ()
    other_tests: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.scripts or self.tests or self.other_scripts)

    @property
    def summary(self) -> str:
        taken = [f"the {each.kind} in {each.path}" for each in self.scripts]
        taken += [f"the tests in {', '.join(self.tests)}"] if self.tests else []
        if not taken:
            return "Found no suite, but scripts that need arguments. Give those in drperf.toml."
        return f"Found no suite. Proposing {' and '.join(taken)}."


def propose(top: Path) -> Proposal:
    """Scripts that can run as they are say more of a project's speed than its tests do."""
    found, tests = find_scripts(top), tuple(find_tests(top))
    # One deep in a project that has tests is more likely a recipe, which needs its data.
    ready = [each for each in found if not each.needs and (each.path.count("/") < 2 or not tests)]
    scripts = tuple(ready[:_MOST_TAKEN])
    others = tuple(each for each in found if each not in scripts)[:_MOST_OFFERED]
    return Proposal(scripts, (), others, tests) if scripts else Proposal((), tests, others)


def line_for(script: ScriptFound) -> str:
    """Its `run`, with a place for the argument that it needs."""
    start = shlex.join(["-m", script.module] if script.module else [script.path])
    if not script.needs:
        return start
    return f"{start} {script.needs} ..." if script.needs.startswith("-") else f"{start} ..."
