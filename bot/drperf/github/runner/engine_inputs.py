"""The inputs that action.yml and step.sh act on themselves, in the one spelling that they know.

The Start step runs this module, and takes each line that it prints as an output.
"""

import math
import os
import sys

from drperf import units
from drperf.errors import DrPerfError
from drperf.github.runner.inputs import Inputs
from drperf.github.runner.job import annotate
from drperf.spelling import keyword, quoted, suggest

_STEPS = ("all", "plan", "measure", "publish")
_SHM_SIZE = 8 * 2**30
_TIME_TO_PUBLISH = 300


def engine_inputs(inputs: Inputs) -> dict[str, object]:
    shard = inputs.parsed("shard", units.parse_shard)
    return {
        "step": inputs.parsed("step", _parse_step) or "all",
        "artifact": inputs.artifact_prefix,
        "index": shard[0] if shard else "",
        "gpus": inputs.gpus or "",
        "shm-size": inputs.parsed("shm-size", units.parse_size) or _SHM_SIZE,
        "time-limit": inputs.parsed("timeout-minutes", _seconds_to_measure) or "",
    }


def _seconds_to_measure(minutes: str) -> int:
    """GitHub reports a job's timeout as a cancellation, so we stop first and can say which."""
    if (seconds := 60 * units.parse_number(minutes)) <= 0:
        raise ValueError(f"{quoted(minutes)} must be above zero")
    return math.ceil(max(0.9 * seconds, seconds - _TIME_TO_PUBLISH))


def _parse_step(text: str) -> str:
    if (step := keyword(text)) not in _STEPS:
        hint = suggest(step, _STEPS, "write all, plan, measure or publish")
        raise ValueError(f"{quoted(text)} is not a step; {hint}")
    return step


def main() -> int:
    try:
        outputs = engine_inputs(Inputs(os.environ))
    except DrPerfError as error:
        annotate("error", str(error))
        return 2
    for name, value in outputs.items():
        print(f"{name}={value}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
