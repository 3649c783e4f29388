"""Which code each side gets, from repositories in the states that people leave them in."""

import pytest
from small_library import (
    BASE,
    FAST,
    HEAD,
    NO_PLUGINS,
    SLOW,
    assert_slowed,
    findings,
    snapshot,
    suite,
)

from in_process import check_out, compare, prepare
from projects import GROSS, commit, drperf, git, make_repo, write

SUBMODULE = ("-c", "protocol.file.allow=always", "submodule")


def test_head_is_measured_against_the_merge_base_and_named_revisions_ignore_the_tree(tmp_path):
    repo = make_repo(tmp_path / "repo", BASE, HEAD)
    fork, head = git(repo, "rev-parse", "main", "pr").split()
    git(repo, "checkout", "main")
    commit(repo, HEAD, "Main has become as slow")
    write(repo, {"mylib/core.py": "uncommitted nonsense"})
    revisions = check_out(repo, "main", "pr").revisions
    assert (revisions.base, revisions.head, revisions.uncommitted) == (fork, head, ())
    assert_slowed(prepare(repo, "main", "pr"), "mylib.core")


def test_the_working_tree_is_head_and_is_left_as_it_was(tmp_path):
    names = ["edited", "staged", "both", "größe"]
    chooses = """
        import pathlib
        here = pathlib.Path(__file__).parent
        size = 10000 if {} else 2000
        def work():
            return sum(range(size))
    """
    files = {f"mylib/{name}.py": FAST for name in names} | {
        ".gitignore": "ignored.txt",
        "mylib/__init__.py": "",
        "mylib/gone.txt": "",
        "mylib/deleted.py": chooses.format("not (here / 'gone.txt').exists()"),
        "mylib/untracked.py": chooses.format("(here / 'new földer/a b.txt').exists()"),
        "bench märks/test_it.py": suite(*(f"mylib.{n}" for n in [*names, "deleted", "untracked"])),
        "bench märks/conftest.py": "import os\nassert not os.path.exists('ignored.txt')",
    }
    repo = make_repo(tmp_path / "my prøject (1)", files, {})
    git(repo, "checkout", "--detach")
    write(repo, {"mylib/staged.py": SLOW, "mylib/both.py": "nonsense staged"})
    git(repo, "add", "mylib")
    write(repo, {f"mylib/{name}.py": SLOW for name in names})
    write(repo, {"mylib/gone.txt": None, "mylib/new földer/a b.txt": "", "ignored.txt": ""})
    write(repo, {".git/hooks/post-checkout": "#!/bin/sh\ntouch $0.ran"})
    (repo / ".git/hooks/post-checkout").chmod(0o755)
    scratch = tmp_path / "tëmp files"
    scratch.mkdir()
    write(tmp_path, {"pytest.ini": "[pytest]\naddopts = --not-the-projects"})
    before = snapshot(repo)

    outcome = drperf(
        *("compare", "--threshold", GROSS, "--suite", "test_it.py"),
        out=tmp_path / "out",
        cwd=repo / "bench märks",
        env=NO_PLUGINS | {"TMPDIR": str(scratch), "GIT_INDEX_FILE": str(repo / ".git/index")},
    )

    assert list(findings(outcome).values()) == ["worse"] * 6, outcome.stdout
    assert outcome.report["uncommitted"]
    assert snapshot(repo) == before
    assert list(scratch.iterdir()) == []


def test_a_worktree_of_a_shallow_clone_is_compared_with_origins_default_branch(tmp_path):
    origin = make_repo(tmp_path / "origin", {"old.txt": ""}, BASE)
    git(origin, "branch", "--move", "stable")
    fork = commit(origin, {})
    clone, tree = tmp_path / "clone", tmp_path / "tree"
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), clone)
    git(clone, "worktree", "add", "-b", "topic", tree)
    commit(tree, HEAD)
    before = snapshot(clone), snapshot(tree)
    revisions = check_out(tree).revisions
    assert (revisions.base, revisions.base_name) == (fork, "origin/stable")
    assert_slowed(prepare(tree), "mylib.core")
    assert (snapshot(clone), snapshot(tree)) == before


def test_results_written_beside_uncommitted_code_do_not_hide_it(tmp_path):
    repo = make_repo(tmp_path / "repo", BASE, {})
    write(repo, HEAD | {"mylib/run.json": "{}"})
    checkouts = check_out(repo, out=repo / "mylib")
    assert checkouts.changed == ("mylib/core.py",)
    assert (checkouts.head / "mylib/core.py").read_text() == SLOW


@pytest.fixture
def with_submodules(tmp_path):
    """The pull request moves `outer`, which moves its own submodule `inner`."""
    inner = make_repo(tmp_path / "inner", {"__init__.py": FAST}, {"__init__.py": SLOW})
    outer = make_repo(tmp_path / "outer", {"__init__.py": FAST}, {})
    repo = make_repo(tmp_path / "repo", {"bench/test_it.py": suite("outer", "outer.inner")}, {})
    for parent, child, change in ((outer, inner, {"__init__.py": SLOW}), (repo, outer, {})):
        git(parent, *SUBMODULE, "add", "-b", "main", f"../{child.name}", child.name)
        git(parent, "branch", "--force", "main", commit(parent, {}))
        git(parent / child.name, "checkout", "pr")
        commit(parent, change)
    git(repo, *SUBMODULE, "update", "--init", "--recursive")
    return repo


def test_submodules_come_from_the_checkout_with_their_uncommitted_work(with_submodules):
    repo = with_submodules
    git(repo / "outer/inner", "checkout", "main")
    git(repo / "outer", "commit", "--all", "--message", "Fast again, and never pushed")
    write(repo, {"outer/inner/__init__.py": SLOW})
    for name in ("inner", "outer"):
        (repo.parent / name).rename(repo.parent / f"{name}-gone")
    before = snapshot(repo)
    assert_slowed(prepare(repo), "outer", "outer.inner")
    assert snapshot(repo) == before


def test_submodules_that_are_not_initialised_are_fetched(with_submodules, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", with_submodules, clone)
    for key, value in {"path": "private", "url": "../absent", "update": "none"}.items():
        git(clone, "config", "--file=.gitmodules", f"submodule.private.{key}", value)
    (clone / "private").mkdir()
    git(clone, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},private")
    commit(clone, {})
    # As for a mirror: the checkout's own setting wins over `.gitmodules`.
    git(clone, "config", "submodule.outer.url", (tmp_path / "outer").rename(tmp_path / "mirror"))
    before = snapshot(clone)
    assert_slowed(prepare(clone, "main"), "outer", "outer.inner")
    assert snapshot(clone) == before


def test_a_submodule_that_cannot_be_fetched_is_named(with_submodules, tmp_path):
    git(tmp_path, "clone", with_submodules, "clone")
    (tmp_path / "outer").rename(tmp_path / "gone")
    outcome = compare(tmp_path / "clone", "main")
    assert outcome.status == 2
    assert "drperf: cannot fetch submodule outer" in outcome.stderr
