"""A small torch library, and a pull request that makes two everyday mistakes in it."""

import os
import subprocess
from pathlib import Path

from drperf.errors import DrPerfError

BASE_BRANCH = "main"
HEAD_BRANCH = "tidy-metrics"

_BENCHMARKS = """\
import pytest
import torch

from tinyeval.loop import eval_step
from tinyeval.metrics import confusion_matrix


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))


def test_forward(benchmark, model):
    benchmark(model, torch.randn(512, 64))


def test_eval_step(benchmark, model):
    benchmark(eval_step, model, torch.randn(512, 64), torch.randint(10, (512,)))


def test_confusion_matrix(benchmark):
    predicted, target = torch.randint(1000, (2, 200_000))
    benchmark(confusion_matrix, predicted, target, 1000)
"""

_LOOP = """\
import torch
import torch.nn.functional as F


@torch.no_grad()
def eval_step(model, inputs, target):
    losses = F.cross_entropy(model(inputs), target, reduction="none")
    return {total_loss}
"""

_METRICS = """\
import torch


def confusion_matrix(predicted, target, classes):
    pairs = target * classes + predicted
    return torch.bincount(pairs, minlength=classes**2).reshape(classes, classes)
"""

_ONE_HOT_METRICS = """\
import torch.nn.functional as F


def confusion_matrix(predicted, target, classes):
    rows = F.one_hot(target, classes).float()
    columns = F.one_hot(predicted, classes).float()
    return (rows.T @ columns).long()
"""

_BASE = {
    "benchmarks/test_eval.py": _BENCHMARKS,
    "tinyeval/__init__.py": "",
    "tinyeval/loop.py": _LOOP.format(total_loss="losses.sum().item()"),
    "tinyeval/metrics.py": _METRICS,
}
_HEAD = {
    "tinyeval/loop.py": _LOOP.format(total_loss="sum(loss.item() for loss in losses)"),
    "tinyeval/metrics.py": _ONE_HOT_METRICS,
}


def create_repository(repo: Path) -> None:
    """Commit the library on the base branch, and leave the pull request's branch checked out."""
    repo.mkdir(parents=True, exist_ok=True)
    _git(repo, "init", "--template=")
    _commit(repo, BASE_BRANCH, _BASE, "Add the evaluation loop")
    _commit(repo, HEAD_BRANCH, _HEAD, "Make the metrics easier to read")


def _commit(repo: Path, branch: str, files: dict[str, str], message: str) -> None:
    _git(repo, "checkout", "-b", branch)
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(text, encoding="utf-8")
    _git(repo, "add", "--force", ".")
    _git(repo, "commit", "--message", message)


def _git(repo: Path, *arguments: str) -> None:
    # The user's hooks, signing and GIT_DIR have no business in a throwaway repository.
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=drperf", "-c", "user.email=drperf@example.invalid"]
    try:
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=repo, env=env, capture_output=True, text=True
        )
    except OSError as error:
        raise DrPerfError(f"the demo needs git, which did not start: {error.strerror}") from None
    if done.returncode:
        raise DrPerfError(f"git {arguments[0]} failed: {done.stderr.strip()}")
