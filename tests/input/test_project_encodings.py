"""A project's own files, as Windows saves them."""

import pytest

from drperf.workspace.project.packaging_files import read_metadata
from drperf.workspace.project.suite import find_suites
from in_process import compare
from projects import commit, make_repo


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_asv_and_packaging_files(tmp_path, encoding):
    (tmp_path / "vitesse é").mkdir()
    (tmp_path / "asv.conf.json").write_text('{"benchmark_dir": "vitesse é"}\r\n', encoding)
    (tmp_path / "pyproject.toml").write_text('[project]\r\nname = "mylib"\r\n', encoding)
    assert find_suites([tmp_path], []) == ("vitesse é",)
    assert read_metadata(tmp_path).name == "mylib"


def test_settings_in_a_utf16_pyproject_do_not_stop_pytest(tmp_path):
    suite = {"odd/test_it.py": "def test_sum(benchmark): benchmark(sum, range(100))"}
    repo = make_repo(tmp_path / "repo", suite, {})
    (repo / "pyproject.toml").write_text('[tool.drperf]\r\nsuite = "odd"\r\n', "utf-16")
    commit(repo, {})
    assert compare(repo, "--threshold", "900%").rows["test_sum"]["status"] == "compared"
