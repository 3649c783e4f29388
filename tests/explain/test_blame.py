"""Sharing out a slowdown, on made-up traces."""

import pytest

from drperf.explain.sources import Key, Sources
from drperf.explain.time import TimeBlame
from drperf.explain.traces import TracedFunction
from drperf.model import Metric
from projects import write

BASE = {
    "a.py": "def outer():\n    inner()\n",
    "b.py": "def inner():\n    leaf()\n",
    "c.py": "def leaf():\n    pass\n",
}
EDITED_OUTER = {"a.py": "def outer():\n    inner(2)\n"}
EDITED_INNER = {"b.py": "def inner():\n    leaf(2)\n"}


def chain(*levels):
    """Each level is a file, its calls and its own seconds, and calls the next."""
    root = TracedFunction(parent=0, file="", line=0, called_at=0, calls=1, lines={})
    return [root] + [
        TracedFunction(parent=i, file=file, line=1, called_at=2, calls=calls, lines={2: seconds})
        for i, (file, calls, seconds) in enumerate(levels)
    ]


def places(tmp_path, changes, *heads, measured=9):
    write(tmp_path / "base", BASE)
    write(tmp_path / "head", BASE)
    write(tmp_path / "head", changes)
    sources = Sources(tmp_path / "base", tmp_path / "head", list(changes))
    base = chain(("a.py", 1, 1), ("b.py", 1, 1), ("c.py", 1, 1))
    blame = TimeBlame(sources, [(base, chain(*head)) for head in heads])
    found = blame.places(Metric(unit="s", base=3, head=3 + measured))
    return [(place.file, place.changed) for place in found]


def test_more_calls_are_the_callers_doing_even_if_the_callee_was_edited(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 10, 10), ("c.py", 10, 10)]
    assert places(tmp_path, EDITED_OUTER | EDITED_INNER, head) == [("a.py", "function")]


def test_a_dearer_callee_is_not_its_edited_callers_doing(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 1, 10), ("c.py", 1, 1)]
    assert places(tmp_path, EDITED_OUTER | EDITED_INNER, head) == [("b.py", "function")]


def test_a_function_is_matched_in_a_renamed_file(tmp_path):
    changes = {"c.py": None, "d.py": 'def leaf() -> None:\n    """Moved."""\n    pass\n'}
    head = [("a.py", 1, 10), ("b.py", 1, 1), ("d.py", 1, 1)]
    assert places(tmp_path, changes | EDITED_OUTER, head) == [("a.py", "function")]


def test_unchanged_code_that_takes_the_cost_is_marked_as_unchanged(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 1, 1), ("c.py", 1, 10)]
    assert places(tmp_path, EDITED_OUTER, head) == [("c.py", "nothing")]


@pytest.mark.parametrize(
    "heads",
    [
        [[("a.py", 1, 1.2), ("b.py", 1, 1), ("c.py", 1, 1)]],
        [[("a.py", 1, seconds), ("b.py", 1, 1), ("c.py", 1, 1)] for seconds in (9, 0.5, 9, 0.5)],
    ],
    ids=["the trace shows little of the slowdown", "the rounds disagree"],
)
def test_no_place_is_named_without_a_clear_cause(tmp_path, heads):
    assert places(tmp_path, EDITED_OUTER, *heads) == []


def sources(tmp_path, base, head):
    write(tmp_path, {"base/a.py": base, "head/a.py": head})
    return Sources(tmp_path / "base", tmp_path / "head", ["a.py"])


def test_a_lost_cache_is_not_blamed_on_an_edited_caller(tmp_path):
    base = "@cache\ndef table(): ...\ndef run():\n    return table()\n"
    head = "def table(): ...\n\ndef run():\n    return table()[:]\n"
    root = TracedFunction(parent=0, file="", line=0, called_at=0, calls=1, lines={})
    run = TracedFunction(parent=0, file="a.py", line=3, called_at=0, calls=1, lines={4: 1})
    table = TracedFunction(parent=1, file="a.py", line=1, called_at=4, calls=1, lines={1: 9})
    blame = TimeBlame(sources(tmp_path, base, head), [([root, run], [root, run, table])])
    assert [place.function for place in blame.places(Metric(unit="s", base=1, head=10))] == [
        "table"
    ]


def test_types_and_the_names_of_locals_are_no_change(tmp_path):
    base = "async def f(n):\n    a = g(n)\n    return a\n"
    head = "async def f(n: int) -> int:\n    total: int = g(n)\n    return total\n"
    assert sources(tmp_path, base, head).changed(Key("a.py", "f")) == "nothing"


def test_functions_with_one_name_are_told_apart(tmp_path):
    found = sources(tmp_path, "def _(): f()\ndef _(): g()\n", "def _(): f()\ndef _(): h()\n")
    assert [found.changed(found.key("head", "a.py", line)) for line in (1, 2)] == [
        "file",
        "function",
    ]


def test_a_change_reaches_only_the_lines_that_use_what_it_assigns(tmp_path):
    code = "def f():\n    size = {}\n    a = make(size)\n    b = make(10)\n"
    found = sources(tmp_path, code.format(1), code.format(2))
    assert [found.is_affected(Key("a.py", "f"), line) for line in (2, 3, 4)] == [True, True, False]
