"""Keeping the output of failed benchmarks."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from drperf.measure.plan.outcomes import Failed
from drperf.storage import write_text
from drperf.storage.logs import LOGS

# Once the logs together are this long, each further one keeps only its end.
_MOST_TEXT, _SHORT_LOG = 32 * 2**20, 4 * 2**10


class Logs:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._lengths: dict[str, int] = {}

    def keep(self, benchmark: str, failed: Failed) -> Failed:
        """Write what the worker printed, and return `failed` with that file's name in its place."""
        if isinstance(failed.on_base, Failed):
            failed = replace(failed, on_base=self.keep(benchmark, failed.on_base))
        if not failed.log.strip():
            return failed
        label = re.sub(r"[^A-Za-z0-9_]+", "-", benchmark.rpartition("::")[2])[:60].strip("-")
        digest = hashlib.sha256(benchmark.encode()).hexdigest()[:8]
        name = f"{LOGS}/{label or 'suite'}-{digest}-{failed.side}.log"
        text = failed.log if sum(self._lengths.values()) < _MOST_TEXT else failed.log[-_SHORT_LOG:]
        self._lengths[name] = len(text)
        write_text(self._out / name, text)
        return replace(failed, failure=failed.failure.model_copy(update={"log": name}), log="")
