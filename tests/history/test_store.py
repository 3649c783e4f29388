"""The ref and the line of commits, in real repositories."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from drperf.errors import DrPerfError
from drperf.history.line import main_tip, read_line
from drperf.history.store import REF, Store
from drperf.history.timeline import read_timeline
from drperf.model.entry import Entry
from drperf.workspace.git import Repository
from made_up_history import Main, row
from projects import commit, git


@pytest.fixture
def main(tmp_path):
    return Main(10, repo=tmp_path / "origin").chain(1.4)


def clone(tmp_path, name, *options):
    git(tmp_path, "clone", "--quiet", "--template=", *options, f"file://{tmp_path}/origin", name)
    return Store(Repository(tmp_path / name))


def entry(main, number):
    return Entry(base=main.sha(0), commit=main.sha(number), benchmarks=[row()])


def test_the_ref_is_apart_from_main_and_from_a_normal_clone(main, tmp_path):
    origin = tmp_path / "origin"
    assert git(origin, "status", "--porcelain") == ""
    assert not set(git(origin, "rev-list", REF).split()) & main.line.places.keys()
    store = clone(tmp_path, "clone")
    assert store.files() == []
    assert Repository(tmp_path / "clone").ask("cat-file", "-e", main.store.files()[0].blob) is None
    store.pull()
    assert store.files() == main.store.files()
    assert Store(Repository(origin), "cuda").files() == []


def test_eight_that_push_at_once_and_four_that_share_a_clone_lose_nothing(main, tmp_path):
    stores = [clone(tmp_path, f"clone{n}", *["--depth=1"] * (n % 2)) for n in range(5)]

    def track(number):
        (store := stores[min(number, 4)]).add(entry(main, number + 2))
        store.push()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(track, range(8)))
    assert main.timeline().tracked == list(range(10))


def test_a_file_that_was_removed_on_the_remote_does_not_come_back(main, tmp_path):
    (store := clone(tmp_path, "clone")).pull()
    store.add(entry(main, 2))
    origin = tmp_path / "origin"
    git(
        origin,
        "update-ref",
        REF,
        git(origin, "commit-tree", "-p", REF, "-m", "Remove", f"{REF}~^{{tree}}"),
    )
    store.push()
    assert main.timeline().tracked == [0, 2]


def test_a_refused_push_is_named_and_kept_for_later(main, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    (store := clone(tmp_path, "clone")).add(entry(main, 2))
    (hook := tmp_path / "origin/.git/hooks/pre-receive").parent.mkdir()
    hook.write_text("#!/bin/sh\necho No such ref here; exit 1")
    hook.chmod(0o755)
    with pytest.raises(DrPerfError, match=f"cannot push {REF} to origin.*declined"):
        store.push()
    hook.unlink()
    store.push()
    assert main.timeline().tracked == [0, 1, 2]


def test_each_kind_of_damage_is_named_and_costs_nothing_else(main, tmp_path):
    good = entry(main, 2).model_dump(mode="json")
    bad = {
        "empty": ("", "EOF"),
        "cut": (json.dumps(good)[:99], "EOF"),
        "deep": ("[" * 10**5, "recursion"),
        "later": (json.dumps(good | {"format": 2}), "format 2; upgrade"),
        "nan": (json.dumps(good | {"benchmarks": [row(value=float("nan"))]}), "value"),
        "negative": (json.dumps(good | {"benchmarks": [row(-1)]}), "ratio"),
        "lost": ("git has lost this", "git cannot read it"),
        "corrupt": ("its object is cut off", "git cannot read it"),
    }
    origin = tmp_path / "origin"
    git(origin, "checkout", "--quiet", "--detach", REF)
    git(origin, "update-ref", REF, commit(origin, {f"default/{k}": v[0] for k, v in bad.items()}))
    objects = {k: git(origin, "rev-parse", f"{REF}:default/{k}") for k in ("lost", "corrupt")}
    lost, corrupt = (origin / f".git/objects/{sha[:2]}/{sha[2:]}" for sha in objects.values())
    lost.unlink()
    corrupt.chmod(0o644)
    corrupt.write_bytes(corrupt.read_bytes()[:-9])
    timeline = main.chain(1, start=1).timeline()
    reasons = {each.file.removeprefix("default/"): each.reason for each in timeline.damaged}
    assert {name: bad[name][1] in reason for name, reason in reasons.items()} == dict.fromkeys(
        bad, True
    )
    assert (timeline.tracked, main.steps()) == ([0, 1, 2], [(0, 1, 1.4)])


def test_a_rewritten_main_keeps_what_it_still_has(main, tmp_path):
    main.chain(2, start=1)
    repo = Repository(tmp_path / "origin")
    git(repo.path, "reset", "--hard", main.sha(1))
    line = read_line(repo, commit(repo.path, {"other": ""}))
    timeline = read_timeline(main.store, line, main.config)
    assert (timeline.tracked, timeline.strays) == ([0, 1], 1)


def test_releases_are_final_versions_on_main_or_on_a_branch_from_it(main, tmp_path):
    repo = Repository(tmp_path / "origin")
    tags = {
        "v1": 1,
        "v1.0.0": 1,
        "lib-1.1": 2,
        "2.0rc1": 3,
        "ciflow/trunk/123": 3,
        "nightly-2.1": 3,
    }
    for name, number in tags.items():
        git(repo.path, "tag", "--annotate", "--message", name, name, main.sha(number))
    git(repo.path, "checkout", "--quiet", "-b", "release", main.sha(5))
    for name in ("v2.0.0", "v2.0.1"):
        git(repo.path, "tag", name, commit(repo.path, {name: ""}))
    git(repo.path, "tag", "v9.9", f"{main.sha(1)}^{{tree}}")
    assert read_line(repo, main_tip(repo)).releases == {1: "v1.0.0", 2: "lib-1.1", 5: "v2.0.0"}
    assert read_line(repo, main.sha(4)).releases == {1: "v1.0.0", 2: "lib-1.1"}
    assert read_line(repo, main.sha(9), ["*rc*"]).releases == {3: "2.0rc1"}


def test_a_merged_branch_is_one_commit_with_its_pull_request(main, tmp_path):
    origin = tmp_path / "origin"
    git(origin, "checkout", "--quiet", "-b", "topic")
    commit(origin, {"a": ""})
    git(origin, "checkout", "--quiet", "main")
    git(origin, "merge", "--no-ff", "--message", "Merge pull request #7 from a/topic", "topic")
    line = read_line(Repository(origin), "main")
    assert [each.pull for each in line.commits[-2:]] == [109, 7]
