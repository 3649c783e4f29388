"""A script goes on from one timer to the next, unless that would change what the next one finds."""

import contextlib
from itertools import pairwise

import pytest

from live_worker import LiveWorker

SCRIPT = """
import os, threading, torch
from torch.utils.benchmark import Timer

def run(label, statement="pass", threads=1, **given):
    Timer(statement, globals=given, label=label, num_threads=threads).timeit(1)

with open("starts", "a") as starts:
    starts.write("x")
os.chdir("..")
place, threads = os.getcwd(), torch.get_num_threads()
torch.manual_seed(0)
expected = torch.rand(1)
torch.manual_seed(0)
run("meddles", "torch.rand(1); torch.set_grad_enabled(False); os.chdir('/')", 2, os=os)
assert torch.rand(1) == expected and torch.is_grad_enabled()
assert (os.getcwd(), torch.get_num_threads()) == (place, threads)
held = b"x" * 2**26
with torch.no_grad():
    main = "threading.current_thread() is threading.main_thread()"
    run("holds", f"assert {main} and not torch.is_grad_enabled()", threading=threading)
run("peaks", "len(b'x' * size)", size=2**25)
del held
run("freed")

x, items, state = torch.zeros(1), [], type("State", (), {})
run("writes", "x.add_(1)", x=x)
run("writes its own", "x.add_(1)", x=torch.zeros(1))
run("reads", "assert x == 0", x=x)
run("appends", "items.append(1)", items=items)
run("counts", "assert not items", items=items)
run("keeps", "state.cache = b'x' * size", state=state, size=2**25)
run("after keeping")
run("marks", "state.marked = True", state=state)
assert not hasattr(state, "marked")
run("after marking")
run("fails", "1 / 0")
run("last")
"""

pytestmark = pytest.mark.xdist_group("timers")


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("timers") / "checkout"
    checkout.mkdir()
    (checkout / "bench").write_text(SCRIPT)
    with contextlib.closing(LiveWorker(checkout, kind="scripts")) as worker:
        worker.ask("find_gpu")
        yield worker, checkout / "starts"


def measure(script, *labels, following=None):
    """How often the script started, and how each timer ended."""
    worker, starts = script
    starts.write_text("")
    ends = {}
    for label, after in pairwise([*labels, None]):
        reply = worker.ask(
            "open", id=named(label), following=named(following or after), weigh=False
        )
        if reply["event"] == "opened":
            worker.run(2, keep=True)
            reply = worker.ask("close")
        ends[label] = reply
    assert [label for label, end in ends.items() if end["error"] or end["skip"]] in ([], ["fails"])
    return len(starts.read_text()), ends


def named(label):
    return label and f"bench::{label}[{'2 threads' if label == 'meddles' else '1 thread'}]"


def test_one_run_serves_its_timers_and_each_has_the_peak_that_it_has_alone(script):
    labels = "meddles", "holds", "peaks", "freed"
    starts, alone = measure(script, *reversed(labels))
    assert starts == 4
    starts, together = measure(script, *labels)
    assert starts == 1
    for ends in (alone, together):
        mib = [(ends[label]["peak"] - alone["freed"]["peak"]) / 2**20 for label in labels]
        assert mib == pytest.approx([0, 64, 96, 0], abs=4)


@pytest.mark.parametrize(
    ("labels", "starts"),
    [
        (("holds", "writes", "writes its own", "last"), 1),
        (("writes", "writes its own", "reads"), 2),
        (("appends", "counts"), 2),
        (("keeps", "after keeping"), 2),
        (("marks", "after marking"), 2),
    ],
)
def test_the_script_starts_again_only_for_what_a_statement_left(script, labels, starts):
    assert measure(script, *labels)[0] == starts


def test_a_failure_stays_with_its_timer(script):
    _, ends = measure(script, "freed", "fails", "last")
    assert "ZeroDivisionError" in str(ends["fails"]["error"])


def test_another_timer_may_be_asked_for_than_was_announced(script):
    assert measure(script, "freed", "holds", "peaks", "last", following="last")[0] == 2
