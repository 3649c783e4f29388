"""Tags and Git LFS files, which a clone may not have."""

import hashlib
import shutil

import pytest
from small_library import snapshot

from drperf.errors import DrPerfError
from drperf.github.planning.fetch import Code, complete_code
from drperf.workspace.checkouts import NO_TAGS
from drperf.workspace.git import Repository
from drperf.workspace.project.version import find_version
from in_process import check_out
from projects import commit, git, make_repo, write

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
FROM_TAGS = {"pyproject.toml": "[project]\nname = 'a'\n[tool.setuptools_scm]"}


def both_sides(path):
    before = snapshot(path)
    checkouts = check_out(path, "main", "pr", exact_base=True)
    assert snapshot(path) == before
    return checkouts.base, checkouts.head, list(checkouts.notes)


def shallow_clone(origin, *flags):
    clone = origin.with_name("clone")
    flags = ("--depth=1", "--no-single-branch", "--no-tags", *flags)
    git(origin.parent, "clone", *flags, origin.as_uri(), clone)
    return clone


def as_the_action_fetches(origin):
    """What the measuring step gets, which cannot reach the remote."""
    repo = Repository(shallow_clone(origin, "--bare"))
    complete_code(Code(repo, repo.commit("main"), repo.commit("pr"), frozenset()))
    shutil.rmtree(origin)
    return repo.path


@pytest.fixture
def tagged(tmp_path):
    origin = make_repo(tmp_path / "origin", FROM_TAGS, {})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "tag", "--annotate", "--message=Release", "v1.4.2", "main")
    git(origin, "branch", "--force", "main", commit(origin, {"a": ""}))
    commit(origin, {"b": ""})
    return origin


@pytest.mark.parametrize("fetch", [shallow_clone, as_the_action_fetches])
def test_a_shallow_clone_gives_the_versions_of_a_whole_one(tagged, fetch):
    whole = [git(tagged, "describe", name) for name in ("main", "pr")]
    base, head, notes = both_sides(fetch(tagged))
    assert [git(side, "describe", "--dirty") for side in (base, head)] == whole
    assert find_version(head).startswith("1.4.3.dev3+g")
    assert notes == []


def test_tags_that_cannot_be_fetched_are_noted(tagged):
    clone = shallow_clone(tagged)
    shutil.rmtree(tagged)
    assert both_sides(clone)[2] == [NO_TAGS]


def with_lfs(path, base, head):
    """Written by hand, so that it needs no git-lfs."""

    def pointers(files):
        for name, text in files.items():
            oid = hashlib.sha256(text.encode()).hexdigest()
            objects[f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"] = text
            spec = "version https://git-lfs.github.com/spec/v1"
            yield name, f"{spec}\noid sha256:{oid}\nsize {len(text)}\n"

    objects = {}
    attributes = {".gitattributes": "*.pt filter=lfs diff=lfs merge=lfs -text"}
    make_repo(path, attributes | dict(pointers(base)), dict(pointers(head)))
    write(path, objects)
    return path


@pytest.mark.parametrize(
    "fetch",
    [
        lambda origin: origin,
        pytest.param(shallow_clone, marks=needs_lfs),
        pytest.param(as_the_action_fetches, marks=needs_lfs),
    ],
    ids=["present", "on the remote", "by the action"],
)
def test_each_side_gets_its_own_lfs_content(tmp_path, fetch):
    origin = with_lfs(tmp_path / "origin", {"a b.pt": "small"}, {"a b.pt": "large"})
    base, head, notes = both_sides(fetch(origin))
    assert [(side / "a b.pt").read_text() for side in (base, head)] == ["small", "large"]
    assert notes == []


@needs_lfs
def test_a_pull_request_cannot_choose_the_lfs_server_of_the_step_with_the_token(tmp_path):
    origin = with_lfs(tmp_path / "origin", {}, {"a.pt": "large"})
    commit(origin, {".lfsconfig": f"[lfs]\nurl = {(tmp_path / 'elsewhere').as_uri()}"})
    _, head, _ = both_sides(as_the_action_fetches(origin))
    assert (head / "a.pt").read_text() == "large"


def test_an_absent_lfs_file_is_named_and_cannot_be_read_as_data(tmp_path):
    repo = with_lfs(tmp_path / "repo", {"a.pt": "small"}, {})
    shutil.rmtree(repo / ".git/lfs")
    _, head, (note,) = both_sides(repo)
    assert "a.pt" in note
    with pytest.raises(FileNotFoundError):
        (head / "a.pt").read_text()


def test_an_absent_lfs_file_that_the_change_touches_ends_the_run(tmp_path):
    repo = with_lfs(tmp_path / "repo", {"a.pt": "small"}, {"a.pt": "large"})
    shutil.rmtree(repo / ".git/lfs")
    with pytest.raises(DrPerfError, match=r"Git LFS files \(a\.pt\)"):
        both_sides(repo)
