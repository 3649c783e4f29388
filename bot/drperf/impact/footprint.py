"""What a worker saw its side's code do, while it imported the suite or ran one benchmark."""

from typing import Literal

from pydantic import Field

from drperf.model import Bytes, Record

MODULE = "<module>"

# By file of the checkout, the first line and the name of some functions.
Places = dict[str, frozenset[tuple[int, str]]]

# The ways in which the project's code can run with no frame for the recorder to see.
Unseen = Literal[
    "by_name",  # Numba, or a thread of autograd's, runs functions that the code names
    "compiled",  # `torch.compile` runs whichever functions it meets
    "children",  # other processes were started
    "unknown",  # the recorder was displaced by another profiler
]


class Footprint(Record):
    functions: Places = Field(default_factory=dict)  # that ran
    compiled: Places = Field(default_factory=dict)  # whose text was read, as by Triton
    unseen: frozenset[Unseen] = frozenset()
    slowed: bool = False  # timed calls would run under the recorder
    files: frozenset[str] = frozenset()  # those of the watched files that were read
    libraries: frozenset[str] = frozenset()  # for the imports: other modules than Python's own
    calls: tuple[tuple[str, int, str, int], ...] = ()  # for the imports: places, with how often
    resident: Bytes = 0  # for the imports

    @property
    def modules(self) -> set[str]:
        """The files whose top level ran."""
        return {file for file, ran in self.functions.items() if any(MODULE in each for each in ran)}

    def joined(self, later: "Footprint") -> "Footprint":
        return self.model_copy(
            update={
                "functions": _joined(self.functions, later.functions),
                "compiled": _joined(self.compiled, later.compiled),
                "unseen": self.unseen | later.unseen,
                "slowed": self.slowed or later.slowed,
                "files": self.files | later.files,
            }
        )


def _joined(one: Places, other: Places) -> Places:
    return one | {file: places | one.get(file, frozenset()) for file, places in other.items()}
