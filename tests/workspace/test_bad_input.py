"""A bad revision, repository, suite or interpreter is exit 2 and one message."""

import re
import shlex
import venv

import pytest
from small_library import BASE, HEAD

from drperf.cli import main
from drperf.errors import DrPerfError
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import resolve_revisions
from projects import commit, git, make_repo, write


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("bad")
    repo = make_repo(top / "repo", BASE, HEAD)
    git(top, "clone", "--depth=1", "--no-single-branch", repo.as_uri(), "shallow")
    git(top, "clone", "--depth=1", repo.as_uri(), "one-branch")
    git(top / "one-branch", "remote", "set-head", "origin", "--delete")
    git(repo, "tag", "v1.20")
    git(repo, "checkout", "--orphan", "unrelated")
    commit(repo, {}, "Another root")
    git(repo, "checkout", "pr")
    git(top, "init", "empty")
    git(make_repo(top / "no-default", BASE, HEAD), "branch", "--move", "main", "first")
    make_repo(top / "no-suite", {"mylib.py": ""}, {})
    write(top, {"plain/file": "", "quits": "#!/bin/sh\necho 'wrong place' >&2\nexit 3"})
    write(top, {"garbage": "not a program"})
    for name in ("quits", "garbage"):
        (top / name).chmod(0o755)
    venv.create(top / "bare", symlinks=True)
    return top


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("master", "did you mean main?"),
        ("benchmarks", "goes after --suite"),
        ("mian", "did you mean main?"),
        ("MAIN~0", "did you mean main~0?"),
        ("v1.2.0", "did you mean v1.20?"),
        ("--repo ../shallow mian", "did you mean origin/main?"),
        ("--repo ../shallow origin/mian", "did you mean origin/main?"),
        ("main~9", "main exists, but ~9 leads to no commit"),
        ("--repo ../one-branch", "git fetch --unshallow"),
        ("--repo ../empty main pr", "no commit yet"),
        ("--suite Benchmark", "did you mean benchmarks?"),
        ("--python /bin/echo", "not a working Python interpreter"),
        ("main nowhere", "no revision 'nowhere'"),
        ("main:mylib", "no revision 'main:mylib'"),
        ("^main", "no revision '^main'"),
        ("main...pr", "two arguments"),
        ("unrelated", "unrelated histories"),
        ("--repo ../shallow main", "git fetch --unshallow"),
        ("--repo ../empty", "no commit yet"),
        ("--repo ../no-default", "which branch is the default"),
        ("--repo ../plain", "not in a git repository"),
        ("--repo ../absent", "is not a folder"),
        ("--repo ../no-suite", "found no benchmark suite"),
        ("--suite absent", "in neither base nor head"),
        ("--suite ../plain", "outside the repository"),
        ("--suite mylib/../..", "outside the repository"),
        ("--python absent", "no Python interpreter at absent"),
        ("--python ./sh", "no Python interpreter at ./sh"),
        ("--python ../plain", "no Python interpreter at ../plain"),
        ("--python ../plain/file", "no Python interpreter at ../plain/file"),
        ("--python ../garbage", "cannot run"),
        ("--python ../quits", "wrong place"),
        ("--python ../bare", "has no pytest"),
    ],
)
def test_bad_input_gets_one_message(top, args, words, monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(top / "repo")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(top))
    # `main` would keep these handlers for the rest of the test session.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["compare", *args.split(), "--out", str(tmp_path)]) == 2
    printed = capfd.readouterr()
    (message,) = (line for line in printed.err.splitlines() if line.startswith("drperf: "))
    assert words in message
    assert printed.out == ""


@pytest.mark.parametrize("command", ["compare", "bisect main", "calibrate", "init"])
def test_every_command_needs_git_and_a_repository(top, command, monkeypatch, capfd):
    monkeypatch.chdir(top / "plain")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(top))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(command.split()) == 2
    monkeypatch.setenv("PATH", str(top / "plain"))
    assert main(command.split()) == 2
    no_repository, no_git = capfd.readouterr().err.splitlines()
    assert "not in a git repository" in no_repository
    assert "git is not installed" in no_git


def test_the_advice_for_a_shallow_clone_works(top, tmp_path):
    git(tmp_path, "clone", "--depth=1", (top / "repo").as_uri(), "clone")
    clone = open_repository(tmp_path / "clone")
    with pytest.raises(DrPerfError) as refused:
        resolve_revisions(clone, "main", None, exact_base=False, out=tmp_path)
    git(clone.path, *shlex.split(re.search("`git (.*?)`", str(refused.value))[1]))
    found = resolve_revisions(clone, "main", None, exact_base=False, out=tmp_path)
    assert found.base == git(top / "repo", "rev-parse", "main")
