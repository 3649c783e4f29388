"""What a worker saw its side's code do, while it imported the suite or ran one benchmark."""

from collections import defaultdict
from typing import Literal

from pydantic import Field

from drperf.model import Bytes, Record

MODULE = "<module>"

# The ways in which the project's code can run with no frame for the recorder to see.
Unseen = Literal[
    "by_name",  # a compiler of source text, or a native thread, runs functions that the code names
    "compiled",  # `torch.compile` runs whichever functions it meets
    "children",  # other processes were started
    "unknown",  # the recorder was displaced by another profiler
]


class Footprint(Record):
    # By file of the checkout, the first line and the name of each function that ran.
    functions: dict[str, frozenset[tuple[int, str]]] = Field(default_factory=dict)
    unseen: frozenset[Unseen] = frozenset()
    slowed: bool = False  # timed calls would run under the recorder
    files: frozenset[str] = frozenset()  # those of the watched files that were read
    libraries: frozenset[str] = frozenset()  # for the imports: other modules than Python's own
    resident: Bytes = 0  # for the imports

    @property
    def modules(self) -> set[str]:
        """The files whose top level ran."""
        return {file for file, ran in self.functions.items() if any(MODULE in each for each in ran)}

    def joined(self, later: "Footprint") -> "Footprint":
        functions = defaultdict(frozenset, self.functions)
        for file, ran in later.functions.items():
            functions[file] |= ran
        return self.model_copy(
            update={
                "functions": dict(functions),
                "unseen": self.unseen | later.unseen,
                "slowed": self.slowed or later.slowed,
                "files": self.files | later.files,
            }
        )
