"""Data flows one way, so imports do too."""

import ast
from pathlib import Path

import drperf

PACKAGE = Path(drperf.__file__).parent
# Each may import only those before it. The modules at the top that are not named come first.
LAYERS = [
    *("units", "worker", "model", "storage", "judge", "config", "formats"),
    *("workspace", "explain", "impact", "history", "measure", "pipeline", "report"),
    *("github", "scaffold", "doctor", "commands", "cli", "__main__"),
]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("drperf"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_no_module_imports_a_later_stage():
    rank = {name: number for number, name in enumerate(LAYERS)}
    backwards = {
        (str(file.relative_to(PACKAGE)), name)
        for file in PACKAGE.rglob("*.py")
        for name in imported(file)
        if rank.get(name, -1) > rank.get(file.relative_to(PACKAGE).parts[0].removesuffix(".py"), -1)
    }
    assert backwards == set()
