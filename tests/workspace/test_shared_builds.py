"""Head takes base's build exactly when the change cannot alter it."""

import subprocess
import sys

import pytest
from native_library import count_builds, needs_compiler, offline
from small_library import BASE, FAST, HEAD, SLOW, assert_slowed

from drperf.workspace.build.cache import BuildCache
from drperf.workspace.build.outputs import may_open
from drperf.workspace.build.reads import Reads, load_reads, record_reads
from drperf.workspace.build.sharing import Change, describe_change, first_to_alter
from drperf.workspace.build.watching import Watcher
from in_process import prepare
from projects import commit, git, make_repo, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

READS = Reads(
    inputs={"setup.py", "gen/kernel.in"},
    listed={".", "pkg", "gen", "docs"},
    sought={".toml", ".in"},
    words={"USE_FAST", "local_flags", "vendor"},
)


@pytest.mark.parametrize(
    ("change", "alters"),
    [
        (Change("pkg/core.py", "edited"), False),
        (Change("pkg/new.py", "added", "pkg"), False),
        (Change("pkg/old.json", "removed", "pkg", usual=True), False),
        (Change("docs/new/page.rst", "added", "docs"), False),
        (Change("unlisted/other.in", "added", "unlisted"), False),
        (Change("lib/moved.py", "edited"), False),
        (Change("gen/kernel.in", "edited"), True),
        (Change("unread/kernel.cuh", "edited"), True),
        (Change("unread/CMakeLists.txt", "edited"), True),
        (Change("pkg/generated.py", "added", "pkg"), True),
        (Change("third_party", "other"), True),
        (Change("gen/second.in", "added", "gen", usual=True), True),
        (Change("pkg/op.toml", "added", "pkg", usual=True), True),
        (Change("pkg/first.proto", "added", "pkg"), True),
        (Change("unlisted/USE_FAST", "added", "unlisted"), True),
        (Change("local_flags.py", "removed"), True),
        (Change("vendor/a.py", "added"), True),
        (Change("lib/new.py", "added", "lib"), True),
    ],
    ids=lambda value: getattr(value, "path", None),
)
def test_what_may_alter_a_build(change, alters):
    found = first_to_alter([change], READS, {"pkg/generated.py"}, {"lib/moved.py"})
    assert found == (change.path if alters else None)
    assert first_to_alter([change], None, (), ()) == change.path


def test_a_script_that_lists_folders_notices_any_new_file_but_docs():
    reads = Reads(listed={"pkg"}, sought={"*"})
    assert first_to_alter([Change("pkg/plugin.py", "added", "pkg")], reads, (), ())
    assert not first_to_alter([Change("pkg/notes.md", "added", "pkg")], reads, (), ())


def test_a_change_is_described_by_both_checkouts(tmp_path):
    write(tmp_path, {"base/a/x.py": "", "head/a/x.py": "", "head/a/b/y.py": "", "base/a/z.in": ""})
    (tmp_path / "head/link").symlink_to("a/x.py")
    paths = ("a/x.py", "a/b/y.py", "a/z.in", "a/b", "link")
    assert [describe_change(tmp_path / "base", tmp_path / "head", path) for path in paths] == [
        Change("a/x.py", "edited"),
        Change("a/b/y.py", "added", "a", usual=True),
        Change("a/z.in", "removed", "a", usual=True),
        Change("a/b", "other"),
        Change("link", "other"),
    ]


PACK = "cat setup.py setup.py; cp -r pkg ../made/site"


@pytest.mark.parametrize(
    ("script", "inputs"),
    [
        (PACK, set()),
        (f"{PACK}; git status", set()),
        (f"{PACK}; cat pkg/a.py", {"pkg/a.py"}),
        (f"{PACK}; ln pkg/a.py ../a.py", {"pkg/a.py"}),
        (f"{PACK}; touch ../made/site/pkg/a.abi3.so", {"pkg/a.py"}),
        (f"{PACK}; echo >> ../made/site/pkg/b.py", {"pkg/a.py", "pkg/b.py"}),
        (f"{PACK}; cat README.md", {"README.md"}),
        (f"{PACK}; cd ../made/site; mkdir a.dist-info; cp $OLDPWD/README.md *-info", set()),
        (f"{PACK}; cat build/pkg/b.py build/pkg/b.py", {"build/pkg/b.py", "pkg/b.py"}),
        ("cp -r setup.py pkg ../made/site", {"pkg/a.py", "pkg/b.py"}),
        ("git archive HEAD", None),
    ],
)
def test_a_copy_is_told_from_an_input(tmp_path, script, inputs):
    files = {"setup.py": "", "README.md": "Hello", "pkg/a.py": "a", "pkg/b.py": "b"}
    write(repo := tmp_path / "repo", files | {"build/pkg/b.py": "b"})
    git(repo, "init")
    commit(repo, {})
    (tmp_path / "made/site").mkdir(parents=True)
    with (seen := Watcher(repo)).watching():
        subprocess.run(["sh", "-ec", script], cwd=repo, check=True, capture_output=True)
    record_reads(seen, tmp_path / "made", script)
    reads = load_reads(tmp_path / "made")
    assert (reads and reads.inputs - {"setup.py"}) == inputs


@pytest.mark.parametrize(
    ("setup", "sought"),
    [
        ("open('a.in')", set()),
        ("make()", {".in"}),
        ("a.in, glob('*.x')", {".x"}),
        ("a.in, os.listdir(b)", {"*"}),
    ],
)
def test_what_a_build_may_look_for(tmp_path, setup, sought):
    write(repo := tmp_path / "repo", {"setup.py": setup, "a.in": "# a.in"})
    with (seen := Watcher(repo)).watching():
        subprocess.run(["cat", "setup.py", "a.in"], cwd=repo, check=True, capture_output=True)
    record_reads(seen, tmp_path, None)
    assert load_reads(tmp_path).sought == sought


@pytest.mark.parametrize(
    ("command", "head", "builds", "rebuilt"),
    [
        ("cat parts/* > made", HEAD | {"docs/new.md": ""}, 1, False),
        ("cat parts/* > made", {"parts/a": "edited"}, 2, True),
        ("cat parts/* > made", {"parts/b.new": ""}, 2, True),
        ('cat parts/a; echo "$PWD/mylib" > made.json', HEAD, 2, False),
        ("cat parts/a; rm mylib/__init__.py", HEAD, 2, False),
    ],
)
def test_a_command_runs_again_only_where_it_must(tmp_path, command, head, builds, rebuilt):
    repo = make_repo(tmp_path / "repo", BASE | {"parts/a": ""}, head)
    workspace = prepare(repo, build=f'echo >> "$BUILDS"; {command}', env=offline(tmp_path))
    assert (count_builds(tmp_path), workspace.rebuilt) == (builds, rebuilt)


@needs_compiler
@pytest.mark.parametrize("text", ["__FILE__", '"{}/data"'])
def test_a_library_that_would_read_bases_data_is_not_shared(tmp_path, text):
    write(tmp_path, {"a.c": f"const char *a = {text.format(tmp_path)};", "made/other": ""})
    command = ["cc", "-g", "-shared", tmp_path / "a.c", "-o", tmp_path / "made/a.so"]
    subprocess.run(command, check=True)
    assert may_open(tmp_path / "made", tmp_path) == ("data" in text)


def test_plain_python_is_never_rebuilt(tmp_path):
    assert not prepare(make_repo(tmp_path / "repo", BASE, HEAD | {"unused.c": ""})).rebuilt


SETUP = """
    import os, runpy, subprocess, sys
    from setuptools import setup
    if "bdist_wheel" in sys.argv:
        with open(os.environ["BUILDS"], "a") as log:
            log.write("built\\n")
        with open("mylib/made.py", "w") as file:
            file.write(runpy.run_path("mylib/maker.py")["TEXT"])
    setup(
        name="mylib",
        version="1+g" + subprocess.getoutput("git describe --always --dirty"),
        long_description=open("README.md").read(),
        packages=["mylib", "elsewhere"],
        package_dir={"elsewhere": "other"},
        package_data={"mylib": ["*.json"]},
    )
"""
PACKAGED = BASE | {
    "setup.py": SETUP,
    "README.md": "A library.",
    "mylib/maker.py": f"TEXT = {FAST!r}",
    "mylib/gone.py": "",
    "mylib/data.json": "1",
    "other/__init__.py": FAST,
}


def test_head_runs_its_own_files_on_bases_build_also_from_the_cache(tmp_path):
    files = {"mylib/gone.py": None, "mylib/fresh.py": "", "mylib/data.json": "2", "README.md": ""}
    repo = make_repo(tmp_path / "repo", PACKAGED, HEAD | files)
    options = {"cache": BuildCache(tmp_path / "cache", 10**6, ""), "env": offline(tmp_path)}

    workspace = prepare(repo, **options)
    assert (count_builds(tmp_path), workspace.rebuilt) == (1, False)
    assert_slowed(workspace, "mylib.core")
    base, head = (workspace.tree(side, side) for side in ("base", "head"))
    package = {file.stem: file.read_text() for file in head.checkout.glob("mylib/*.*")}
    assert (package["data"], package["made"], package["fresh"]) == ("2", FAST, "")
    assert "gone" not in package
    assert (head.site / next(base.site.glob("mylib-1+g*")).name).is_dir()

    commit(repo, {"other/__init__.py": SLOW})
    workspace = prepare(repo, **options)
    assert (count_builds(tmp_path), workspace.rebuilt) == (1, True)
    assert_slowed(workspace, "mylib.core", "elsewhere")

    commit(repo, {"mylib/maker.py": f"TEXT = {SLOW!r}"})
    workspace = prepare(repo, **options)
    assert (count_builds(tmp_path), workspace.rebuilt) == (2, True)
    assert_slowed(workspace, "mylib.core", "elsewhere", "mylib.made")
