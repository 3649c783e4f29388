"""`drperf init`."""

import contextlib
import itertools
import os
from argparse import Namespace
from pathlib import Path

from drperf.commands.options import read_config
from drperf.config import CONFIG_FILE, find_config, folder_reader
from drperf.errors import DrPerfError
from drperf.scaffold import (
    FORKS_ADVICE,
    UPDATE_ADVICE,
    WORKFLOW,
    Choices,
    check_action,
    next_steps,
    render_files,
    runs_forks,
)
from drperf.scaffold.jobs import timeout_for
from drperf.scaffold.proposal import Proposal, propose
from drperf.scaffold.update import our_workflows, updated
from drperf.storage import write_text
from drperf.text import log_safe
from drperf.workspace.git import Repository, open_repository
from drperf.workspace.git.revisions import default_branch
from drperf.workspace.project.contents import Contents, find_contents
from drperf.workspace.project.suite import NoSuite


def run(args: Namespace) -> int:
    repository = open_repository(args.repo)
    top = repository.path
    config = read_config(args)
    timeout = timeout_for(config.budget)
    check_action(args.action)
    if args.update and args.history:
        raise DrPerfError("run `drperf init --update` and `drperf init --history` one at a time")
    if args.update:
        return _update(top, timeout, args.action)
    contents, proposal = Contents(), Proposal()
    try:
        contents = find_contents([top], config)
    except NoSuite:
        if not (proposal := propose(top)):
            raise NoSuite(
                "found no benchmark suite, training script or test to measure. Name one with "
                "--suite, or put `scripts` or `commands` in drperf.toml"
            ) from None
    choices = Choices(
        suites=contents.suites,
        proposal=proposal,
        single_job=args.single_job,
        forks=args.forks,
        shards=config.shards or 1,
        timeout=timeout,
        labels=tuple(filter(None, map(str.strip, args.runner.split(",")))),
        gpu=not args.cpu,
        action=args.action,
        requirements=(top / "requirements.txt").is_file(),
        torch=repository.ask("grep", "--quiet", "--untracked", "torch", "--", "*.py") is not None,
        branch=_default_branch(repository) if args.history else None,
        existing=our_workflows(top).get(top / WORKFLOW) if args.history else None,
    )
    print(
        log_safe(proposal.summary if proposal else f"Found the suite: {', '.join(contents.names)}")
    )
    for name, text in render_files(choices).items():
        if name == CONFIG_FILE and find_config(folder_reader(top)):
            print("Kept your config")
            if proposal:
                print("It names nothing to measure. Add to it:", end="\n\n")
                print("\n".join(map(log_safe, text.splitlines()[1:])), end="\n\n")
        elif os.path.lexists(top / name):
            print(f"Kept {name}, which exists; delete it to get a new one")
            kept = our_workflows(top).get(top / name, "")
            with contextlib.suppress(DrPerfError):
                if updated(kept, timeout) != kept:
                    print(f"It is from an older release. {UPDATE_ADVICE}")
            if args.forks and name == WORKFLOW and not runs_forks(kept):
                print(FORKS_ADVICE)
        else:
            write_text(top / name, text)
            print(f"Wrote {name}")
    print("\nNext:")
    for number, step in enumerate(next_steps(choices), start=1):
        print(f"{number}. {step}")
    return 0


def _default_branch(repository: Repository) -> str:
    try:
        return default_branch(repository).removeprefix("origin/")
    except DrPerfError:
        return repository.ask("symbolic-ref", "--quiet", "--short", "HEAD") or "main"


def _update(top: Path, timeout: int, action: str | None) -> int:
    if not (workflows := our_workflows(top)):
        raise DrPerfError("no workflow uses Dr. Perf; run `drperf init` without --update")
    changed = {}
    for path, text in workflows.items():
        try:
            if (new := updated(text, timeout, action)) != text:
                changed[path] = new
        except DrPerfError as error:
            raise DrPerfError(
                f"cannot update {path.name}: {error}. Nothing was changed. Move it aside, run "
                "`drperf init`, and carry your own parts over."
            ) from None
    for path, new in changed.items():
        names = (path.with_name(f"{path.name}.old{number or ''}") for number in itertools.count())
        old = next(name for name in names if not os.path.lexists(name))
        write_text(old, workflows[path])
        write_text(path, new)
        print(log_safe(f"Updated {path.relative_to(top)}; {old.name} is what it was"))
    if not changed:
        print("Every workflow is up to date")
    elif not action:
        print("They need this release of the action. If they pin an older one, move the pin.")
    return 0
