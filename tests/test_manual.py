"""The manual's links lead somewhere, and its commands run."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from drperf import cli
from drperf.history.store import Store
from drperf.model.entry import Entry
from drperf.workspace.git import Repository
from made_up_history import row
from projects import commit, git, make_repo

TOP = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [TOP / "README.md", *TOP.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES[path] for path in sorted(PAGES))
EXAMPLES = [
    line
    for block in re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    for line in block.splitlines()
    if line.startswith("drperf ")
]


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(PAGES[target]), (page, file, anchor)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*\]\(docs/(.*)\) \|", PAGES[TOP / "README.md"], re.MULTILINE)
    assert sorted(listed) == sorted(path.name for path in TOP.glob("docs/*.md"))


def test_the_targets_and_scripts_that_it_names_exist():
    targets = re.findall(r"^([\w-]+):", (TOP / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?m)(?:^|`)make ([a-z][\w-]+)", MANUAL)) <= set(targets)
    modules = re.findall(r"python -m (benchmarks\.\w+)", MANUAL)
    scripts = [f"{name.replace('.', '/')}.py" for name in modules]
    scripts += re.findall(r"python (\S+/\S+\.py)", MANUAL)
    assert [script for script in scripts if not (TOP / script).is_file()] == []


def test_troubleshooting_quotes_real_messages():
    files = [*TOP.glob("bot/**/*.py"), *TOP.glob("action/*.sh")]
    source = "".join(path.read_text("utf-8") for path in files)
    quoted = re.findall(r'^\| "(.*?)"', PAGES[TOP / "docs/troubleshooting.md"], re.MULTILINE)
    assert len(quoted) > 10
    assert [words for words in quoted if words not in source] == []


@pytest.mark.parametrize("line", EXAMPLES, ids=lambda line: line.split()[1])
def test_an_example_runs_as_written(line, tmp_path, monkeypatch):
    suite = "import lib\ndef test_step(benchmark): benchmark(sum, range(lib.N))"
    files = {"lib.py": "N = 2000", "bench/test_it.py": suite, "drperf.toml": 'threshold = "100%"'}
    repo = make_repo(tmp_path / "repo", files, {})
    git(repo, "tag", "v2.1.0", "main")
    git(repo, "branch", "--force", "main", commit(repo, {"lib.py": "N = 20_000"}))
    commit(repo, {"lib.py": "N = 200_000"})
    for name, value in (("base.json", 1), ("head.json", 9)):
        (repo / name).write_text(json.dumps([{"name": "step", "unit": "ms", "value": value}]))
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(repo)
    _, command, *rest = shlex.split(line, comments=True)
    if command == "history":
        start = git(repo, "rev-parse", "main")
        Store(Repository(repo)).add(Entry(base=start, commit=start, benchmarks=[row(None)]))
    assert cli.main([command, *rest]) == (1 if command in ("compare", "diff") else 0)
