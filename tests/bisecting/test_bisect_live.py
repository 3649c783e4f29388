"""One real search, in which only BAD has the benchmark that shows the slowdown."""

import json

from in_process import drperf
from projects import GROSS, commit, git, write

LIBRARY = "import time\n\ndef step(count):\n    time.sleep({} * count)\n"
SUITE = "import lib\n\ndef time_step():\n    lib.step({})\n"


def test_the_culprit_is_found_with_bads_benchmarks_and_the_checkout_is_left_alone(tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    good = commit(repo, {"lib.py": LIBRARY.format(0.001)})
    culprit = commit(repo, {"lib.py": LIBRARY.format(0.02)}, "Wait longer")
    commit(repo, {"benchmarks/bench_lib.py": "syntax error"})
    bad = commit(repo, {"benchmarks/bench_lib.py": SUITE.format(1)})
    write(repo, {"lib.py": "uncommitted", "notes.txt": "mine"})

    def state():
        files = (path for path in repo.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    before, out = state(), tmp_path / "out"
    write(out, {"steps/09-1234567/run.json": "stale", "steps/mine/file": "kept"})
    done = drperf("bisect", good, bad, "-k", "step", "--threshold", GROSS, out=out, cwd=repo)

    assert done.status == 0, done.stdout + done.stderr
    assert f"Culprit: {culprit} Wait longer" in done.stdout
    assert (done.report["base"], done.report["head"]) == (good, culprit)
    assert done.verdict("time_step") == "worse"
    assert f"Both sides ran the benchmark files of {bad[:7]}." in (out / "report.html").read_text()
    steps = json.loads((out / "bisect.json").read_text())["steps"]
    folders = {str(path.parent.relative_to(out)) for path in out.glob("steps/*/*.*")}
    assert folders == {step["folder"] for step in steps}
    assert (out / "steps/mine/file").exists()
    assert state() == before
