"""Reading records of `torch.compile` that a CPU, or this version of torch, does not make."""

import logging
import sys
from types import SimpleNamespace

import pytest

from drperf.explain.traces import CompileEvent
from drperf.worker.compiling.log import CompileLog

LOGGER = logging.getLogger("torch._inductor.cudagraph_utils.__cudagraphs")


@pytest.fixture
def records(monkeypatch):
    records = SimpleNamespace()
    monkeypatch.setitem(sys.modules, "torch._dynamo.utils", records)
    monkeypatch.delitem(sys.modules, "torch._inductor.metrics", raising=False)
    monkeypatch.setattr(LOGGER, "filters", [])
    return records


def test_a_skipped_cuda_graph_has_its_reason_and_line_and_is_still_logged(records, caplog):
    log = CompileLog("/checkout")
    LOGGER.addHandler(caplog.handler)  # torch's loggers do not pass records on
    LOGGER.warning(
        "skipping cudagraphs due to mutated inputs (1 instances). Found from : \n"
        '   File "/checkout/lib.py", line 7, in step\n    x.add_(1)\n'
    )
    LOGGER.removeHandler(caplog.handler)
    (event,) = map(CompileEvent.model_validate, log.take())
    assert (event.reason, event.lines) == ("mutated inputs (1 instances)", (("lib.py", 7),))
    assert "skipping cudagraphs" in caplog.text


def test_recorded_cuda_graphs_are_counted_once(records):
    log = CompileLog("/checkout")
    records.compilation_time_metrics = {"CUDAGraphNode.record": [0.1, 0.2]}
    assert (log.take(), log.take()) == ([{"kind": "cuda_graphs", "count": 2}], [])


def test_records_of_an_unknown_shape_fail_no_benchmark(records):
    records.graph_break_reasons = ["only words"]
    assert CompileLog("/checkout").take() == []
