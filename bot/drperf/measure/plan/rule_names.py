"""Finding the benchmarks that a parity rule names."""

from collections.abc import Collection

from drperf.errors import DrPerfError
from drperf.model import ParityRule, matches
from drperf.spelling import suggest


def resolve(rule: ParityRule, ids: Collection[str], *, partial_suite: bool) -> ParityRule | None:
    """The rule with full ids. `None` if it names a benchmark that this run has left out."""
    first, second = (_find(name, ids, partial_suite) for name in (rule.benchmark, rule.baseline))
    if first is None or second is None:
        return None
    if first == second:
        raise DrPerfError(f"a parity rule compares {first} with itself")
    return rule.model_copy(update={"benchmark": first, "baseline": second})


def _find(name: str, ids: Collection[str], partial_suite: bool) -> str | None:
    exact = [full for full in ids if full == name or full.endswith((f"::{name}", f".{name}"))]
    found = exact or [full for full in ids if matches(name, full)]
    if len(found) > 1:
        raise DrPerfError(
            f"a parity rule's {name!r} matches {len(found)} benchmarks, such as {found[0]} and "
            f"{found[1]}; name one"
        )
    if found or partial_suite:
        return next(iter(found), None)
    hint = suggest(name, (full.partition("::")[2] or full for full in ids), "give a part of its id")
    raise DrPerfError(f"a parity rule names {name!r}, which is no benchmark; {hint}")
