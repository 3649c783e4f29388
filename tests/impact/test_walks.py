"""Which benchmarks the footprints in main's history may spare."""

import pytest

from drperf.impact.change import Change
from drperf.impact.footprint import MODULE, Footprint
from drperf.impact.verdict import Impact
from drperf.impact.walks import untouched_by
from drperf.model import Visit, Walk
from projects import write

LIBRARY = """
import time
LIMIT = 1
class Base:
    def __len__(self): return 1
class Sized(Base): pass
def first(): return len(Sized())
def second(): return LIMIT
def third(): return time.time() < 0 and rare()
def rare(): return 4
def unused(): return 5
"""
RAN = {"a": ("first", "Base.__len__"), "b": ("second",), "c": ("third",)}


def spared(tmp_path, head, unseen=(), of_suite=()):
    write(tmp_path / "base", {"lib.py": LIBRARY})
    write(tmp_path / "head", {"lib.py": LIBRARY} | head)
    impact = Impact(Change(tmp_path / "base", tmp_path / "head", head, of_suite, ["lib.py"]))
    visits = [
        Visit(benchmark=name, functions={"lib.py": ran}, unseen=unseen if name == "b" else ())
        for name, ran in RAN.items()
    ]
    imports = dict.fromkeys(["base", "head"], Footprint(functions={"lib.py": {(1, MODULE)}}))
    return "".join(sorted(untouched_by(impact, [Walk(setup="", visits=visits)], imports)))


def edited(old, new):
    return {"lib.py": LIBRARY.replace(old, new)}


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (edited("return 5", "return 6"), "abc"),
        (edited("return 5", "return new()\ndef new(): pass") | {"NEWS.md": ""}, "abc"),
        (edited("return 4", "return 6"), "ab"),  # which a rarer call may run
        (edited("LIMIT = 1", "LIMIT = 2"), "a"),  # c may use what b left
        (edited("return 1", "return 2"), ""),
        (edited("(Base): pass", "(Base):\n    def __len__(self): return 9"), ""),
        (edited("LIMIT = 1", "LIMIT = 1\ndef len(each): return 9"), ""),
        (edited("LIMIT = 1", "LIMIT = 1\ntime.sleep(1)"), ""),
        (edited("return 5", "return 6") | {"weights.bin": ""}, ""),
        (edited("return 5", "return 'NEWS.md'") | {"NEWS.md": ""}, ""),
        ({"kernel.cu": ""}, ""),
    ],
)
def test_only_those_before_the_first_that_may_be_touched(tmp_path, head, names):
    assert spared(tmp_path, head) == names


@pytest.mark.parametrize("kind", ["children", "compiled", "of a later release"])
def test_none_from_one_that_ran_unseen_code(tmp_path, kind):
    assert spared(tmp_path, edited("return 5", "return 6"), unseen=[kind]) == "a"


def test_none_if_the_suite_is_edited(tmp_path):
    head = edited("return 5", "return 6") | {"bench.py": ""}
    assert spared(tmp_path, head, of_suite=["bench.py"]) == ""
