"""What a run takes from the history of main, and what it leaves for it."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field

from drperf.model import Machine, Past, Settings


@dataclass(frozen=True)
class Briefing:
    past: Past = field(default_factory=Past)
    only: Collection[str] | None = None  # the ids to measure, of those that the settings select
    keeps_footprints: bool = False
    series_length: int = 1


def setup_of(settings: Settings, machine: Machine) -> str:
    """A digest of what decides, beside the project's code, which functions a benchmark runs."""
    chosen = settings.model_dump_json(include={"pytest_args", "scripts", "commands", "threads"})
    found = machine.python, sorted(machine.packages.items()), [gpu.name for gpu in machine.gpus]
    return hashlib.sha256(repr((chosen, found)).encode()).hexdigest()[:12]
