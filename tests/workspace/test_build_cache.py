"""What makes a build be taken from the cache, and what keeps it out."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from native_library import needs_compiler
from small_library import BASE

from drperf.workspace.build.cache import BuildCache, open_cache
from drperf.workspace.build.outputs import refer_to
from in_process import prepare
from projects import git, make_repo, write

COMMAND = 'echo >> "$BUILDS"; cp source tool; chmod +x tool; ln -s tool link'


def test_a_build_is_reused_only_while_all_that_shapes_it_stays(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "repo", BASE | {"source": "old"}, {"source": "new"})
    log = tmp_path / "builds"
    monkeypatch.setenv("BUILDS", str(log))

    def builds(scope=""):
        log.write_text("")
        workspace = prepare(repo, build=COMMAND, cache=BuildCache(tmp_path / "cache", 10**6, scope))
        for side, text in (("base", "old"), ("head", (repo / "source").read_text())):
            link = workspace.tree(side, side).checkout / "link"
            assert (link.is_symlink(), link.read_text()) == (True, text)
            assert os.access(link, os.X_OK)
        return len(log.read_text())

    assert builds() == 2
    monkeypatch.setenv("GITHUB_RUN_ID", "another")
    assert builds() == 0
    write(repo, {"source": "uncommitted"})
    assert builds() == 1
    git(repo, "tag", "v1")
    assert builds() == 1
    assert builds("another pull request") == 2
    monkeypatch.setenv("USE_FAST_MATH", "1")
    assert builds() == 2
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"old", b"bad"))
    assert builds() >= 1


def products(folder, size):
    write(folder, {"site/file": "x" * size})
    return folder


def test_the_entries_used_longest_ago_make_room(tmp_path):
    cache = BuildCache(tmp_path / "cache", 2500, "")
    write(cache.folder, {"users-own.zip": "x" * 5000})
    keys = {name: name * 64 for name in "abcd"}
    for age, name in enumerate("ab"):
        cache.store(keys[name], products(tmp_path / "made", 1000), 1)
        os.utime(cache.folder / f"{keys[name]}.zip", (age, age))
    assert cache.restore(keys["a"], tmp_path / "a") == 1
    cache.store(keys["c"], products(tmp_path / "made", 1000), 1)
    cache.store(keys["d"], products(tmp_path / "made", 3000), 1)
    assert sorted(entry.name[0] for entry in cache.folder.iterdir()) == ["a", "c", "u"]


def test_runs_at_once_get_a_whole_entry_or_none(tmp_path):
    cache = BuildCache(tmp_path / "cache", 150_000, "")
    made = products(tmp_path / "made", 100_000)

    def use(turn):
        key = "ab"[turn % 2] * 64
        cache.store(key, made, 1)
        found = cache.restore(key, tmp_path / str(turn))
        return found and (tmp_path / f"{turn}/site/file").stat().st_size

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(40))) - {None} == {100_000}


def test_a_folder_that_cannot_be_written_only_costs_a_build(tmp_path):
    write(tmp_path, {"file": ""})
    cache = BuildCache(tmp_path / "file/cache", 2500, "")
    cache.store("a" * 64, products(tmp_path / "made", 1), 1)
    assert cache.restore("a" * 64, tmp_path / "again") is None


def test_the_cache_is_never_in_the_checkout_nor_shared_by_pull_requests(tmp_path, monkeypatch):
    def scope(head, reference="refs/heads/main", untrusted=True):
        monkeypatch.setenv("GITHUB_REF", reference)
        return open_cache(1, tmp_path / "repo", head, untrusted=untrusted).scope

    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("DRPERF_CACHE_DIR", str(tmp_path / "cache"))
    assert scope("a", untrusted=False) == scope("b", untrusted=False)
    assert scope("a") != scope("b")
    first = scope("a", "refs/pull/1/merge")
    assert scope("b", "refs/pull/1/merge") == first != scope("a", "refs/pull/2/merge")
    assert open_cache(1, tmp_path, "a", untrusted=False) is None
    assert open_cache(0, tmp_path / "repo", "a", untrusted=False) is None


@needs_compiler
@pytest.mark.parametrize("linked_to_it", [True, False])
def test_a_library_that_needs_its_build_folder_is_not_kept(tmp_path, linked_to_it):
    write(tmp_path, {"a.c": "int a;", "made/other": ""})
    flags = [f"-Wl,-rpath,{tmp_path}/build"] if linked_to_it else []
    command = ["cc", "-g", "-shared", *flags, tmp_path / "a.c", "-o", tmp_path / "made/a.so"]
    subprocess.run(command, check=True)
    assert refer_to(tmp_path / "made", tmp_path) == linked_to_it
