"""`drperf history`, and `drperf track` as far as it needs no measuring."""

import json
from pathlib import Path

import cmarkgfm
import jsonschema
import pytest

from drperf.history.store import REF
from in_process import drperf
from made_up_history import ID, Main, row
from projects import commit, git

ROOT = Path(__file__).parents[2]
HOSTILE = "bench/test_it.py::test_it[a|b <img src=x> @all `x` ::error::no ##[error]]"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("history") / "repo"
    names = [ID, HOSTILE, "bench/test_it.py::test_flat", "bench/test_it.py::test_gone"]
    main = Main(4, {0: "v1.0"}, repo=repo, start=[row(None, id=name) for name in names])
    for number, ratios in enumerate([(1.025, 1, 1, 2), (1.025, 0.5, 1, 1), (1.025, 1, 1)]):
        rows = [row(ratio, id=name) for ratio, name in zip(ratios, names, strict=False)]
        main.compare(
            number, number + 1, *rows, *[{"id": names[3], "status": "removed"}] * (number == 2)
        )
    return repo


def history(repo, tmp_path, *flags):
    done = drperf("history", "--repo", repo, *flags, out=tmp_path / "out")
    file = done.out / "history.json"
    return done, file.exists() and json.loads(file.read_text())


def test_the_file_has_the_worst_first_and_fits_its_schema(repo, tmp_path):
    done, data = history(repo, tmp_path)
    jsonschema.validate(data, json.loads((ROOT / "schemas/history.schema.json").read_text()))
    assert (done.status, data["format"]) == (0, 1)
    drifts = [
        (each["id"].partition("::test_")[2][:4], each["metrics"]["time"]["drift"]["verdict"])
        for each in data["benchmarks"]
    ]
    assert drifts == [("it", "worse"), ("flat", "unchanged"), ("it[a", "better"), ("gone", "worse")]
    assert data["benchmarks"][0]["metrics"]["time"]["points"][1] == {
        "commit": git(repo, "rev-parse", "main~2"),
        "value": 0.01,
        "level": 1.025,
    }


def test_the_table_is_fit_for_release_notes_and_names_stay_text(repo, tmp_path):
    notes = history(repo, tmp_path)[0].stdout
    assert "| `test_it` | time | +7.7%, worse | +5.9% to +9.5% | none: it came gradually |" in notes
    assert f"−50% at `{git(repo, 'rev-parse', 'main~')[:7]}` (#102) |" in notes
    assert notes.endswith("\n\n1 benchmark did not change.\n")
    assert "test_gone" not in notes and "::error::" not in notes and "##[" not in notes
    html = cmarkgfm.github_flavored_markdown_to_html(notes)
    assert (html.count("<td"), html.count("<img")) == (10, 0)


def test_it_can_be_cut_by_name_and_at_both_ends(repo, tmp_path):
    (only,) = history(repo, tmp_path, "-k", "flat or nothing", "--since", "main~2", "main~")[1][
        "benchmarks"
    ]
    assert (len(only["metrics"]["time"]["points"]), only["metrics"]["time"]["drift"]["since"]) == (
        2,
        "main~2",
    )


def test_later_commits_are_left_out_without_a_warning(repo, tmp_path):
    assert "left out" not in history(repo, tmp_path, "main~")[0].stderr


def test_a_fresh_clone_fetches_it_and_links_to_the_remote_without_credentials(repo, tmp_path):
    git(tmp_path, "clone", "--quiet", str(repo), "clone")
    git(clone := tmp_path / "clone", "checkout", "--quiet", "-b", "topic", "main~2")
    assert len(history(clone, tmp_path)[1]["benchmarks"][0]["metrics"]["time"]["points"]) == 4
    git(clone, "config", "protocol.allow", "never")
    for url in ("https://me:secret@git.invalid/org/lib.git", "git@git.invalid:org/lib.git"):
        git(clone, "remote", "set-url", "origin", url)
        done, _ = history(clone, tmp_path)
        assert (done.status, "could not be fetched" in done.stderr) == (0, True)
        assert "(https://git.invalid/org/lib/commit/" in done.stdout
        assert "secret" not in done.stderr + (done.out / "history.html").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["history", "-k", "nothing"], "no benchmark that matches -k 'nothing'"),
        (["history", "-k", "a and"], "is not an expression"),
        (["history", "--since", "v1.1"], "did you mean v1.0"),
        (["history", "--since", "main", "main~"], "does not come before"),
        (["history", "--name", "cuda"], f"{REF} has no history"),
        (["history", "--name", "../x"], "--name"),
        (["track", "--since", "main", "main~"], "does not come before"),
        (["track", "--push"], "has no remote"),
        (["track", "--since", "v1.0", "--python", "nowhere"], "no Python interpreter"),
        (["track", "--name", "new"], "benchmark"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(repo, tmp_path, args, message):
    before, done = git(repo, "rev-parse", REF), drperf(*args, cwd=repo, out=tmp_path / "out")
    assert (done.status, git(repo, "rev-parse", REF)) == (2, before)
    assert message in done.stderr
    assert not list(done.out.rglob("*.json"))


def test_a_commit_whose_rest_cannot_be_measured_is_no_success(tmp_path):
    main = Main(2, repo=tmp_path / "repo")
    main.compare(0, 1, row(), {"id": "bench/test_it.py::test_rest", "status": "unmeasured"})
    done = drperf("track", cwd=tmp_path / "repo", out=tmp_path / "out")
    assert (done.status, "cannot measure" in done.stderr) == (2, True)


def test_a_shallow_clone_does_not_start_a_second_series(tmp_path):
    Main(2, repo=tmp_path / "origin")
    commit(tmp_path / "origin", {"bench/test_it.py": "def test_it(benchmark): benchmark(int)"})
    git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{tmp_path}/origin", "clone")
    for command in ("track", "history"):
        done = drperf(command, cwd=tmp_path / "clone", out=tmp_path / "out")
        assert (done.status, "git fetch --unshallow" in done.stderr) == (2, True)
