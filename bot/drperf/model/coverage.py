"""How much of a change the benchmarks run."""

from pydantic import Field

from drperf.model.record import Record


class ChangedFunction(Record):
    """A function of the code under test that the change adds or edits."""

    file: str
    """Relative to the repository."""
    function: str
    """With its class, such as `Model.forward`."""
    line: int = Field(ge=1, le=10**9)
    """Of its `def` on head."""


class Coverage(Record):
    """Diff coverage, counted in functions of the code under test."""

    changed: int = Field(ge=0, le=10**9)
    """Those that the change adds or edits. Comments and docstrings do not count."""
    covered: int = Field(ge=0, le=10**9)
    """Those of them that a benchmark runs."""
    uncovered: tuple[ChangedFunction, ...] = ()
    """The others."""
