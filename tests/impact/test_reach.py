"""Which benchmarks a change touches, from real footprints that are taken in this process."""

import contextlib
import importlib
import inspect
import re
import sys
from textwrap import dedent
from unittest import mock

import pytest

from drperf.impact.change import Change
from drperf.impact.footprint import Footprint
from drperf.impact.verdict import Impact
from drperf.measure.workers.trail import Trail
from drperf.worker.footprints import Recorder
from projects import write

# Every library has this function too, which no change below may touch unless it touches all.
BYSTANDER = "\ndef other(): return len([1])\n"


def sides(tmp_path, files):
    """`files` mark what differs as `<base's text|head's text>`."""
    for number, side in enumerate(("base", "head"), 1):
        texts = {
            name: re.sub(r"<([^<|>]*)\|([^<|>]*)>", rf"\{number}", dedent(text))
            for name, text in files.items()
        }
        write(tmp_path / side / "code", {name: text for name, text in texts.items() if text})
    changed = [name for name, text in files.items() if re.search(r"<[^<>]*\|", text)]
    return Change(
        tmp_path / "base/code", tmp_path / "head/code", changed, (), ["lib.py", "pkg"], ["suite.py"]
    )


@contextlib.contextmanager
def importing_from(checkout):
    before = set(sys.modules)
    with (
        mock.patch.object(sys, "path", [str(checkout), *sys.path]),
        mock.patch.object(inspect, "getsourcelines", inspect.getsourcelines),
    ):
        yield
    for name in sys.modules.keys() - before:
        if str(checkout) in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


def seen(checkout, function):
    recorder, trail = Recorder(str(checkout)), Trail(Footprint)
    with importing_from(checkout):
        recorder.watch_source()
        recorder.start()
        library = importlib.import_module("lib")
        imports = recorder.stop_after_imports() | {
            "libraries": [],
            "resident": 0,
        }  # are shared here
        trail.add(Footprint.model_validate(imports))
        trail.begin_benchmark()
        recorder.start()
        getattr(library, function)()
        trail.add(Footprint.model_validate(recorder.stop()))
    return trail.seen


def reaches(tmp_path, files):
    """How the change reaches `run` and `other`, and the impact."""
    files = {"lib.py": files} if isinstance(files, str) else files
    impact = Impact(sides(tmp_path, {**files, "lib.py": dedent(files["lib.py"]) + BYSTANDER}))
    found = [
        impact.of({side: seen(tmp_path / side / "code", name) for side in ("base", "head")})
        for name in ("run", "other")
    ]
    return *found, impact


TOUCH_ONE = {
    "body": "def run(): return <1|2>",
    "equal constants": "def run(): return <1|1.0>",
    "constants that hash alike": "def run(): return <-1|-2>",
    "callee": "def inner(): return <1|2>\ndef run(): inner()",
    "indentation": "def run():\n    for _ in 'ab':\n        a = 1\n<    |        >b = 2",
    "constant": "N = <1|2>\ndef run(): return N",
    "derived constant": "N = <1|2>\nM = [N] * 2\ndef run(): return M",
    "constant in a default": "N = <1|2>\ndef run(n=N): pass",
    "default": "def run(n=<1|2>): pass",
    "lambda": "f = lambda: <1|2>\ndef run(): f()",
    "order of assignments": "<A = 1|A = 2>\n<A = 2|A = 1>\ndef run(): return A",
    "condition": "if <True|False>:\n    N = 1\nelse:\n    N = 2\ndef run(): return N",
    "fallback": """
        try:
            import <json|absent_module> as codec
            FAST = True
        except ImportError:
            FAST = False
        def run(): return FAST
        """,
    "by a computed name": "A_N = <1|2>\ndef run(): return globals()['A' + '_' + 'N']",
    "import binding": "from math import <sin|cos> as f\ndef run(): f(1)",
    "class attribute": "class A:\n    size = <1|2>\ndef run(): return A.size",
    "attribute of a base": "class A:\n    n = <1|2>\nclass B(A): pass\ndef run(): return vars(B())",
    "bases": "class A(<dict|list>): pass\ndef run(): A()",
    "dataclass option": """
        from dataclasses import dataclass
        @dataclass(eq=<True|False>)
        class A:
            x: int = 1
        def run(): A()
        """,
    "instance made on import": """
        class A:
            def __init__(self): self.x = <1|2>
        ONE = A()
        def run(): return ONE.x
        """,
    "value made on import": "def make(): return <1|2>\nN = make()\ndef run(): return N",
    "cache lost": "import functools\n<@functools.cache|>\ndef run(): pass",
    "wrapper": """
        def deco(f):
            def wrapper(): return f() or <1|2>
            return wrapper
        @deco
        def run(): pass
        """,
    "decorator's argument": """
        def times(n):
            def deco(f):
                def wrapper(): return [f() for _ in range(n)]
                return wrapper
            return deco
        @times(<1|2>)
        def inner(): pass
        def run(): inner()
        """,
    "override gained": """
        class A:
            def f(self): pass
        class B(A):
            <pass|def f(self): return 1>
        def run(): B().f()
        """,
    "override lost": """
        class A:
            def f(self): pass
        class B(A):
            <def f(self): return 1|pass>
        def run(): B().f()
        """,
    "method that is asked for": """
        class A:
            <pass|def fast(self): pass>
        def run(): hasattr(A, "fast")
        """,
    "setter": """
        class A:
            @property
            def x(self): pass
            @x.setter
            def x(self, value): return <1|2>
        def run(): A().x = 1
        """,
    "thread": """
        import threading
        def work(): return <1|2>
        def run(): thread = threading.Thread(target=work); thread.start(); thread.join()
        """,
    "thread pool": """
        from concurrent.futures import ThreadPoolExecutor
        def work(): return <1|2>
        def run():
            with ThreadPoolExecutor(1) as pool: pool.submit(work).result()
        """,
    "kernel that is never called": """
        import inspect
        def jit(f): return inspect.getsource(f)
        def helper(): return <1|2>
        TEXT = inspect.getsource(helper)
        @jit
        def kernel(): helper()
        def run(): return kernel
        """,
    "child process": """
        import subprocess
        def elsewhere(): return <1|2>
        def run(): subprocess.run("true")
        """,
    "another module's constant": {
        "sizes.py": "N = <1|2>",
        "lib.py": "from sizes import N as COUNT\ndef run(): return COUNT",
    },
    "star import": {"sizes.py": "N = <1|2>", "lib.py": "from sizes import *\ndef run(): return N"},
    "module taken whole": {
        "sizes.py": "A_N = <1|2>",
        "lib.py": "import sizes as s\ndef run(): return getattr(s, 'A_' + chr(78))",
    },
    "lazy import's effect": {
        "late.py": "import os\n<|os.getcwd()>",
        "lib.py": "def run(): import late",
    },
    "lazy import's value": {"late.py": "N = <1|2>", "lib.py": "def run(): import late"},
    "import over a star import": {
        "usual.py": "N = 1",
        "tuned.py": "N = 2",
        "sizes.py": "from usual import *\n<|from tuned import N>",
        "lib.py": "import sizes, tuned\ndef run(): return sizes.N",
    },
    "module loaded by its name": {
        "small.py": "N = <1|2>",
        "lib.py": "import small as _\ndef run(): return vars(__import__('sm' + 'all'))",
    },
    "new subclass": "class A: pass\n<|class B(A): pass>\ndef run(): A.__subclasses__()",
    "name of a new file": {
        "slow.flag": "<|on>",
        "lib.py": "import os\ndef run(): os.path.exists('data/slow.flag')",
    },
}
TOUCH_ALL = {
    "call for its effect": "import os\n<|os.getcwd()>\ndef run(): pass",
    "store": "STATE = {}\n<|STATE['a'] = 1>\ndef run(): pass",
    "constant in an effect": "N = <1|2>\nSEEN = []\nSEEN.append(N)\ndef run(): pass",
    "unknown call": "import os\nX = os.urandom(<1|2>)\ndef run(): pass",
    "function with an effect": """
        def configure():
            global N
            N = <1|2>
        X = configure()
        def run(): pass
        """,
    "registration": """
        HOOKS = []
        def register(f): HOOKS.append(f)
        <|@register>
        def hook(): pass
        def run(): pass
        """,
    "order of registrations": """
        HOOKS = []
        def register(f): HOOKS.append(f)
        @register
        def <a|b>(): pass
        @register
        def <b|a>(): pass
        def run(): pass
        """,
    "order of an import and an effect": {
        "knob.py": "N = 1",
        "lib.py": "S = {}\n<S['a'] = 1|import knob>\n<import knob|S['a'] = 1>\ndef run(): pass",
    },
    "subclass that registers itself": """
        class A:
            ALL = []
            def __init_subclass__(cls): A.ALL.append(cls)
        class B(A): pass
        <|class C(A): pass>
        def run(): pass
        """,
    "parameters that the suite takes from the library": {
        "sizes.py": "N = <1|2>",
        "suite.py": "import sizes\nparams = [sizes.N]",
        "lib.py": "import suite\ndef run(): pass",
    },
    "new import with effects": {
        "patches.py": "import os\nos.getcwd()",
        "lib.py": "<|import patches>\ndef run(): pass",
    },
}
TOUCH_NONE = {
    "new function": "def run(): pass\n<|def new(): return 1>",
    "new method": "class A:\n    def f(self): pass\n    <|def g(self): pass>\ndef run(): A().f()",
    "new import": "<|import json>\ndef run(): pass",
    "unused constant": "N = <1|2>\ndef run(): N = 3; return N",
    "another class": "class A:\n    a = <1|2>\nclass B:\n    b = 1\ndef run(): B().b",
    "branch not taken": "def rare(): return <1|2>\ndef run(): return 0 and rare()",
    "another constructor": """
        class A:
            def __init__(self): self.a = <1|2>
        class B(dict):
            def __init__(self): super().__init__()
        ONE = A()
        def run(): B()
        """,
    "overload": "import typing\n<|@typing.overload>\n<|def run(): ...>\ndef run(): pass",
    "main block": "def run(): pass\nif __name__ == '__main__':\n    print(<1|2>)",
    "module not loaded": {"tool.py": "print(<1|2>)", "lib.py": "def run(): pass"},
}


@pytest.mark.parametrize(
    ("files", "touched"),
    [
        pytest.param(files, touched, id=name)
        for cases, touched in (
            (TOUCH_ONE, (True, False)),
            (TOUCH_ALL, (True, True)),
            (TOUCH_NONE, (False, False)),
        )
        for name, files in cases.items()
    ],
)
def test_a_change_touches_just_what_can_use_it(tmp_path, files, touched):
    run, other, _ = reaches(tmp_path, files)
    assert (run.touched, other.touched) == touched, (run, other)
    assert bool(run.because) == run.touched


@pytest.mark.parametrize(
    "files",
    [
        {"lib.py": "def run():\n    <|'Says what it does.'>\n    return (<1| 1 >)  <|# why>"},
        {"lib.py": "<import os|import re>\n<import re|import os>"},
        {"lib.py": "<def a(): pass|def b(): pass>\n<def b(): pass|def a(): pass>"},
        {"lib.py": "import typing\nif typing.TYPE_CHECKING:\n    import <a|b>"},
        {"lib.py": "'See README.md.'", "README.md": "<a|b>", "docs/logo.png": "<|b>"},
        {"lib.py": "x = 'source'", "docs/source/a.rst": "<a|b>", "tools/check.py": "x = 'docs'"},
    ],
)
def test_docs_comments_and_layout_need_no_footprints(tmp_path, files):
    impact = Impact(sides(tmp_path, files))
    assert (impact.known.touched, impact.needs_footprints) == (False, False)


@pytest.mark.parametrize(
    ("files", "data"),
    [
        ({"lib.py": "open('README.md')", "README.md": "<a|b>"}, "README.md"),
        ({"lib.py": "glob('docs/*')", "docs/a.txt": "<a|b>"}, "docs/a.txt"),
        ({"lib.py": "f'{name}.md'", "a.md": "<a|b>"}, "a.md"),
        ({"lib.py": "0", "pkg/prompt.md": "<a|b>"}, "pkg/prompt.md"),
    ],
)
def test_docs_that_the_code_may_read_are_data(tmp_path, files, data):
    change = sides(tmp_path, files)
    assert (change.data, Impact(change).known) == ([data], None)


@pytest.mark.parametrize("path", ["csrc/a.cu", "pkg/a.pyx", "pyproject.toml", "pytest.ini"])
def test_what_cannot_be_followed_touches_all(tmp_path, path):
    known = Impact(sides(tmp_path, {path: "<a|b>"})).known
    assert (known.touched, known.because) == (True, f"The change to {path} cannot be followed.")


def test_a_benchmark_is_near_a_function_that_it_names_but_has_not_run(tmp_path):
    library = "def flush(): return <1|2>\ndef save(): flush()\ndef run(): return 0 and save()"
    run, other, _ = reaches(tmp_path, library)
    assert (run.touched, run.near, other.near) == (False, True, False)


def test_coverage_counts_changed_functions_and_names_those_that_did_not_run(tmp_path):
    library = """
        def run(): return <1|2>
        class A:
            @staticmethod
            def unused(): return <1|2>
        def documented():
            <pass|"New words.">
        <def removed(): pass|def added(): pass>
        """
    *_, impact = reaches(tmp_path, {"lib.py": library, "tests/test_a.py": "<|def test(): pass>"})
    assert impact.coverage().model_dump() == {
        "changed": 3,
        "covered": 1,
        "uncovered": (
            {"file": "lib.py", "function": "A.unused", "line": 5},
            {"file": "lib.py", "function": "added", "line": 8},
        ),
    }


@pytest.mark.parametrize("text", ["def <f|g>(:", f"x = {'-' * 7000}<1|2>"], ids=["wrong", "deep"])
def test_a_file_that_does_not_parse_counts_as_an_effect(tmp_path, text):
    (statement, *_) = sides(tmp_path, {"lib.py": text}).statements
    assert statement.acts
