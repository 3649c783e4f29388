"""Whether the project has what a run needs."""

import re
from collections.abc import Iterator
from pathlib import Path

from drperf.config import Config
from drperf.doctor.finding import Finding, ask
from drperf.errors import DrPerfError
from drperf.scaffold import FORKS_ADVICE, UPDATE_ADVICE, runs_forks
from drperf.scaffold.update import CALLED, our_workflows
from drperf.workspace.interpreter import find_python
from drperf.workspace.project.contents import find_contents


def check_suite(top: Path, config: Config) -> Finding:
    try:
        return Finding("ok", "suite", ", ".join(find_contents([top], config).names))
    except DrPerfError as error:
        remedy = "Set `suite` in the config, or let `drperf init` propose scripts or tests."
        return Finding("FAILED", "suite", str(error), remedy)


def check_python(config: Config) -> Finding:
    try:
        python = find_python(config.python)
    except DrPerfError as error:
        return Finding(
            "FAILED", "python", str(error), "Correct `python` in the config or the flag."
        )
    works, said = ask(python, "-I", "-c", "import pytest; print(pytest.__version__)")
    if works:
        return Finding("ok", "python", f"{python} has pytest {said}")
    remedy = "Install the project's dependencies there, or use --python. The action brings its own."
    return Finding("warning", "python", f"{python} cannot import pytest: {said}", remedy)


def check_workflows(top: Path, repository: str) -> Iterator[Finding]:
    owner = repository.partition("/")[0].lower()
    ours = {path.name: text for path, text in our_workflows(top).items()}
    if not ours:
        yield Finding("warning", "workflow", "none uses Dr. Perf", "Run `drperf init`.")
    relayed = any("workflow_run" in text for text in ours.values())
    for name, text in ours.items():
        if "OWNER/drperf" in text:
            remedy = "Replace it with where your copy of Dr. Perf lives."
            yield Finding("warning", "workflow", f"{name} still says OWNER/drperf", remedy)
        elif "pull_request_target" in text:
            remedy = "Dr. Perf ignores that event. For forks, run `drperf init --forks`."
            yield Finding("warning", "workflow", f"{name} uses pull_request_target", remedy)
        elif owners := set(re.findall(rf"([\w.-]+)/[\w.-]+{CALLED}", text.lower())) - {owner}:
            fault = f"{name} calls a workflow that reaches only runners of {min(owners)}"
            yield Finding("warning", "workflow", fault, UPDATE_ADVICE)
        elif relayed and not runs_forks(text):
            yield Finding("warning", "workflow", f"{name} does not run forks", FORKS_ADVICE)
        else:
            yield Finding("ok", "workflow", name)
