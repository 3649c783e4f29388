"""How often a step that is 10% slower is flagged, and how often an unchanged one is.

The scripts are examples/training, on one rank and on two, and the same model under Lightning.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.planted import commit, git

EXAMPLE = Path(__file__).parent.parent / "examples/training"
_LIGHTNING = """
import lightning, torch
from model import Net
from train import batches

class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net()

    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def validation_step(self, batch):
        self.log("validation_loss", torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

lightning.Trainer(max_epochs=100).fit(Classifier(), batches(40, 128), batches(10, 128))
"""
CONFIGS = {
    "plain": '[[scripts]]\nrun = "train.py"',
    "lightning": '[[scripts]]\nrun = "lit.py"',
    "two-ranks": '[[scripts]]\nrun = "train.py"\nprocesses = 2',
}
_PLANTED = 0.085  # of a step; with the caches that the wait cools, that comes to about a tenth
_RETURN = "        return self.head(hidden)"
_HARMLESS = "        logits = self.head(hidden)\n        return logits"
_SLOWER = """        import time
        until = time.thread_time() + {seconds} * torch.is_grad_enabled()
        while time.thread_time() < until:
            pass
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", default=list(CONFIGS), metavar="SCRIPT")
    parser.add_argument("--clean", type=int, default=20)
    parser.add_argument("--planted", type=int, default=10)
    parser.add_argument("--python", default=sys.executable, help="has torch and lightning")
    args = parser.parse_args()
    print("| Script | Step | Same: flagged, incomplete | Took | Slower: flagged | Read as | Took |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in args.scripts:
        with tempfile.TemporaryDirectory() as scratch:
            print(_row(name, Path(scratch), args.python, args.clean, args.planted), flush=True)


def _row(name: str, scratch: Path, python: str, clean_runs: int, planted_runs: int) -> str:
    repo, model = scratch / "repo", "import torch\n" + (EXAMPLE / "model.py").read_text()
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    files = {"train.py": (EXAMPLE / "train.py").read_text(), "lit.py": _LIGHTNING}
    commit(repo, {**files, "model.py": model, "drperf.toml": CONFIGS[name]})
    # The edit touches the step, so that it is measured in full.
    (repo / "model.py").write_text(model.replace(_RETURN, _HARMLESS))
    clean = [_compare(repo, scratch / "out", python) for _ in range(clean_runs)]
    step = statistics.median(_time(report)["base"] for report in clean)
    slower = _SLOWER.format(seconds=step * _PLANTED) + _RETURN
    (repo / "model.py").write_text(model.replace(_RETURN, slower))
    planted = [_compare(repo, scratch / "out", python) for _ in range(planted_runs)]
    alarms = sum(_flags_anything(report) for report in clean)
    incomplete = sum(report["conclusion"] == "incomplete" for report in clean)
    caught = sum(_time(report)["verdict"] == "worse" for report in planted)
    change = statistics.median(_time(report)["ratio"] for report in planted) - 1
    return (
        f"| {name} | {step * 1000:.1f} ms | {alarms}, {incomplete} of {clean_runs} "
        f"| {_took(clean)} | {caught} of {planted_runs} | {change:+.0%} | {_took(planted)} |"
    )


def _compare(repo: Path, out: Path, python: str) -> dict:
    command = ["-m", "drperf", "compare", "HEAD", "--python", python, "--out", str(out)]
    subprocess.run([sys.executable, *command], cwd=repo, capture_output=True)
    report = json.loads((out / "report.json").read_text())
    print(report["conclusion"], f"{report['duration']:.0f} s", _time(report), file=sys.stderr)
    return report


def _time(report: dict) -> dict:
    return report["benchmarks"][0]["metrics"]["time"]


def _flags_anything(report: dict) -> bool:
    (row,) = report["benchmarks"]
    return any(metric["verdict"] in ("worse", "better") for metric in row["metrics"].values())


def _took(reports: list[dict]) -> str:
    seconds = [report["duration"] for report in reports]
    return f"{statistics.median(seconds):.0f} s, at most {max(seconds):.0f}"


if __name__ == "__main__":
    main()
