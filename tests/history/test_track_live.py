"""`drperf track`, really measuring, and what its history does for `drperf compare`."""

import json
import re

import pytest

from drperf.history.store import REF
from in_process import compare, drperf
from live_worker import bare_python
from projects import GROSS, commit, git

pytestmark = pytest.mark.xdist_group("track")

LIBRARY = """
    import functools, os, time

    def pause(units): time.sleep(0.001 * units * int(os.environ.get("SLOWNESS", 1)))
    def first(): pause(1)
    def second(): pause({second})
    @functools.cache
    def size(): return {size}
    def sized(): pause(size())
    """
SUITE = """
    import lib

    hidden = lambda name: getattr(lib, name[::-1])
    def time_a(): lib.first()
    def time_{b}(): lib.second()
    def time_c_fills_the_cache(): hidden("dezis")()
    def time_d_finds_it_full(): hidden("dezis")()
    """


def files(second=1, size=1, b="b"):
    library = LIBRARY.format(second=second, size=size)
    return {"lib.py": library, "benchmarks/suite.py": SUITE.format(b=b)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its first commit has no benchmarks, and its last was tracked on a runner half as fast."""
    top = tmp_path_factory.mktemp("tracked")
    git(top, "init", "--bare", "--initial-branch=main", "origin")
    git(top, "clone", "origin", "repo")
    repo = top / "repo"
    config = (
        f'python = "{bare_python(top / "python")}"\nthreshold = "{GROSS}"\nexplain-budget = "1ms"'
    )
    config += '\nsuite = "benchmarks"'
    commits = [commit(repo, {"lib.py": files()["lib.py"], "drperf.toml": config})]
    git(repo, "tag", "v1.0")
    commits.append(commit(repo, files(second=4) | {"benchmarks/__init__.py": ""}))
    out = top / "out"
    stopped = drperf("track", "--since", "v1.0", "--budget", "1ms", out=out, cwd=repo)
    filled = drperf("track", "--since", "v1.0", out=out, cwd=repo)
    commits.append(commit(repo, {"README.md": "Never tracked."}))
    commits.append(commit(repo, files(second=4, b="b_renamed")))
    later = drperf("track", "--push", out=out, cwd=repo, env={"SLOWNESS": "2"})
    assert [each.status for each in (stopped, filled, later)] == [2, 0, 0], (
        filled.stderr + later.stderr
    )
    assert "run it again to go on" in stopped.stderr
    return repo, commits


def test_a_step_lands_on_its_commit_and_a_rename_and_a_new_runner_move_no_level(project, tmp_path):
    repo, commits = project
    assert drperf("history", out=tmp_path, cwd=repo).status == 0
    worst, *others = json.loads((tmp_path / "history.json").read_text())["benchmarks"]
    assert worst["formerly"] == [worst["id"].removesuffix("_renamed")]
    series = worst["metrics"]["time"]
    assert [point["commit"] for point in series["points"]] == [commits[n] for n in (0, 1, 3)]
    assert [step["commit"] for step in series["steps"]] == [commits[1]]
    assert (series["drift"]["since"], series["drift"]["verdict"]) == ("v1.0", "worse")
    assert [
        len({p["level"] for p in each["metrics"]["time"]["points"][1:]}) for each in others
    ] == [1] * 3
    assert git(repo.parent / "origin", "rev-parse", REF) == git(repo, "rev-parse", REF)


def test_what_is_tracked_is_not_measured_again(project, tmp_path):
    repo, commits = project
    before = git(repo, "rev-parse", REF)
    done = drperf("track", "--since", "v1.0", commits[1], out=tmp_path, cwd=repo)
    assert (done.status, git(repo, "rev-parse", REF)) == (0, before)
    assert "tracked already" in done.stdout


def test_kept_footprints_spare_a_run_only_what_no_cache_can_have_hidden(project):
    repo, _ = project
    git(repo, "checkout", "-b", "pr")
    commit(repo, files(second=4, size=5, b="b_renamed") | {"NEWS.md": "Larger."})
    done = compare(repo, "--untouched", "skip")
    git(repo, "checkout", "main")
    assert "The footprints in main's history spare 1 benchmark." in done.stderr
    assert [row["touched"] for row in done.report["benchmarks"]] == [False, False, True, True]
    assert [each["metrics"]["time"]["verdict"] for each in done.report["benchmarks"][2:]] == [
        "worse"
    ] * 2
    comment = (done.out / "comment.md").read_text()
    assert (
        len(re.findall(r"On main: time \S{3} over 3 tracked commits, .* since `v1.0`", comment))
        == 2
    )
