"""Scripts of several ranks."""

import math
import re

import psutil
import pytest

from drperf.measure.plan.outcomes import Failed
from drperf.measure.stops import NotMeasured
from drperf.measure.workers.worker import Limits
from in_process import NO_DEADLINE, compare, executor, first_pair
from projects import make_repo

# Two ranks that meet over a socket in each step, and need no torch.
TRAIN = """
    import os, socket, time, lib
    address, rank = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])), os.environ["RANK"]
    assert os.environ["LOCAL_RANK"] == rank and os.environ["WORLD_SIZE"] == "2"
    link = socket.create_server(address).accept()[0] if rank == "0" else None
    while link is None:
        try:
            link = socket.create_connection(address)
        except OSError:
            time.sleep(0.01)
    link.settimeout({patience})
    def step(number):
        if rank == "1" and number == 4:
            lib.work()
        link.send(b"x")
        if not link.recv(1):
            raise RuntimeError("Connection closed by peer")
    try:
        for number in range(10**6):
            step(number)
    finally:
        link.close()
        time.sleep(0.2 * int(rank))  # so that the one that is not to blame speaks first
"""
CONFIG = '[[scripts]]\nrun = "train.py"\nprocesses = 2\n'
LIB = "import os, signal, time\ndef work():\n    {}\n"


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        ("1 / 0", "error"),
        ("bytearray(2**50)", "oom"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crash"),
        ("time.sleep(1000)", "timeout"),
    ],
)
def test_the_first_failure_is_reported_and_ends_every_rank(tmp_path, work, kind):
    files = {"train.py": TRAIN.format(patience=2), "drperf.toml": f'{CONFIG}step = "train:step"'}
    repo = make_repo(
        tmp_path / "repo", {**files, "lib.py": LIB.format("pass")}, {"lib.py": LIB.format(work)}
    )
    with executor(repo) as runs:
        failed = runs.run(first_pair("train.py::step"), NO_DEADLINE)
        left = [
            each
            for each in psutil.process_iter(["cwd"])
            if re.match(f"{re.escape(str(tmp_path))}.*/code", each.info["cwd"] or "")
        ]
    assert isinstance(failed, Failed) and not left
    failure = failed.failure
    assert (failed.side, failure.kind, failure.rank, failure.location) == (
        "head",
        kind,
        1,
        "lib.py:3",
    )
    assert failure.message.startswith("Rank 1: ")


DDP = """
    import os, torch, lib
    def work(rank):
        torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(10**6):
            lib.work(rank)
            model(torch.ones(8)).sum().backward()
            optimizer.step()
    if __name__ == "__main__" and "RANK" in os.environ:
        work(int(os.environ["RANK"]))
    elif __name__ == "__main__":
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500", GLOO_SOCKET_IFNAME="lo")
        torch.multiprocessing.spawn(work, nprocs=2)
"""


def ddp(tmp_path, config, work):
    lib = "import time, torch._dynamo\ndef work(rank):\n    {}\n"
    files = {"train.py": DDP, "drperf.toml": config, "lib.py": lib.format("pass")}
    return make_repo(tmp_path / "repo", files, {"lib.py": lib.format(work)})


def test_the_cause_names_the_slow_rank_among_those_that_a_script_spawns_on_a_fixed_port(tmp_path):
    outcome = compare(
        ddp(tmp_path, 'scripts = ["train.py"]', "time.sleep(0.07 * rank)"), explain=True
    )
    row = outcome.rows["step"]
    place = row["explanation"]["places"][0]
    assert (outcome.status, row["schedule"], row["status"]) == (1, "together", "compared")
    assert (place["file"], place["line"], place["rank"]) == ("lib.py", 3, 1)
    assert "rank 1" in (outcome.out / "comment.md").read_text()


def test_a_rank_that_hangs_is_named_and_not_the_one_that_waits_for_it(tmp_path):
    work = "work.__dict__.setdefault('n', []).append(1); time.sleep(999 * rank * (len(work.n) > 4))"
    with executor(ddp(tmp_path, CONFIG, work)) as runs, pytest.raises(NotMeasured) as stopped:
        tree, limits = runs.pool.workspace.tree("head", "head"), Limits(600, math.inf, None)
        (worker,) = runs.pool.start((tree,), None, limits)
        worker.open("train.py::step")
        worker.limits = Limits(1, math.inf, None)
        worker.run(5)
    failure = stopped.value.outcome.failure
    assert (failure.kind, failure.rank, failure.location) == ("timeout", 1, "lib.py:3")
