"""pytorch/benchmark's files, whose names stand for units and whose failures are text."""

import pytest
from result_files import diff, samples


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, metrics):
    return {"name": name, "environ": {"pytorch_git_version": "abc"}, "metrics": metrics}


def key(metric, device="cuda"):
    return f"model=net, test=eval, device={device}, bs=None, extra_args=[], metric={metric}"


@pytest.mark.parametrize(
    ("userbenchmark", "name", "unit", "head", "verdict"),
    [
        ("cpu", "net-eval_latency", "s", 0.02, "worse"),
        ("cpu", "net-eval_throughput", "samples/s", 20, "better"),
        ("cpu", "net-eval_cmem", "B", 20e9, "worse"),
        ("torch-nightly", "test_eval[net-cuda-eager]_gmem", "B", 20 * 2**30, "worse"),
        ("torch-nightly", "v3_score", "", 20, "better"),
        ("test_bench", key("latencies"), "s", 0.02, "worse"),
        ("optim", "net, Adam, cuda, default", "s", 20, "worse"),
        ("release-test", "2.1-mnist-latency", "s", 20, "worse"),
        ("mine", "net_score", "", 20, "inconclusive"),
        ("mine", "latency_budget_left", "", 20, "inconclusive"),
    ],
)
def test_what_a_doubling_means(tmp_path, userbenchmark, name, unit, head, verdict):
    metric = diff(tmp_path, *(file(userbenchmark, {name: n}) for n in (10, 20))).metric
    assert (metric["unit"], metric["verdict"]) == (unit, verdict)
    assert metric["head"] == pytest.approx(head)


@pytest.mark.parametrize(
    ("metric", "base", "head", "status", "kind"),
    [
        ("latencies", 5, "CUDA out of memory. Tried to allocate 2.00 GiB", "new_failure", "oom"),
        ("latencies", 5, "DefaultCPUAllocator: can't allocate memory", "new_failure", "oom"),
        ("latencies", 5, "no room in the zoom", "new_failure", "error"),
        ("latencies", 5, "", "new_failure", "error"),
        ("latencies", 5, "-1.0", "new_failure", "error"),
        ("latencies", 5, None, "new_failure", "error"),
        ("latencies", 5, "not_implemented", "skipped", None),
        ("latencies", "failed", "5.5", "fixed", None),
        ("accuracy", "pass", "pass", "compared", None),
        ("accuracy", "pass", "fail_accuracy", "new_failure", "error"),
        ("accuracy", "pass", "eager_1st_run_OOM", "new_failure", "oom"),
        ("memleak", "False", "True", "new_failure", "error"),
    ],
)
def test_what_stands_in_place_of_a_number(tmp_path, metric, base, head, status, kind):
    found = diff(tmp_path, *(file("test_bench", {key(metric): value}) for value in (base, head)))
    (row,) = found.report["benchmarks"]
    assert (row["status"], row["failure"] and row["failure"]["kind"]) == (status, kind)


def test_a_cpu_has_no_gpu_memory_to_fail_at(tmp_path):
    same = file("test_bench", {key("latencies", "cpu"): 5, key("gpu_peak_mem", "cpu"): "failed"})
    found = diff(tmp_path, same, same)
    assert (found.status, list(found.verdicts.values())) == (0, ["unchanged"])


def test_iterations_are_the_samples_of_their_figure(tmp_path):
    files = (file("cpu", {"net_iter_latencies": samples(n), "net_latency": n}) for n in (10, 20))
    assert diff(tmp_path, *files).metric["interval"]


@pytest.mark.parametrize("value", [{"mean": 1}, ["a"], 10**400])
def test_a_value_of_another_shape_is_refused(tmp_path, capsys, value):
    assert diff(tmp_path, file("cpu", {"a": 1}), file("cpu", {"a": value})).status == 2
    assert "metrics.a" in capsys.readouterr().err
