"""Hypothesis strategies for reports with a pull request's text in every field."""

import random
from typing import get_args

from hypothesis import strategies as st
from sample_reports import MACHINE, report

from drperf.model import (
    Acceptance,
    ChangedFunction,
    Command,
    Count,
    Coverage,
    Explanation,
    Failure,
    FailureKind,
    Gpu,
    Imported,
    Metric,
    Place,
    Result,
    Settings,
    Status,
    Verdict,
    conclude,
)

MARKUP = [
    *"`|\\*_~[]()<>!#&@$:+-.=\"' \n\t\r\0",
    *("``", "```", "**", "1.", "1)", "---", "===", "    ", "\\|", "\n\n", "[ ]", "[x]", "[^1]"),
    *("<b>", "</details>", "</table>", "</script>", "</noscript>", "<!--", "-->", "<img src=x>"),
    *("www.", "http://", "site.example", "@octocat", "#26", "GH-26", ":tada:", "&#64;", "&lt;"),
    *("](x)", "[!CAUTION]", "{{ 7 * 7 }}", "[red]", "[/]", "::error::", "##[error]", "\x1b[31m"),
    *("\x1b]8;;x\x07", "\x9b", "\u202e", "\u2028", "\xa0", "é", "漢", "🙂", "word", "1"),
]
# Any character but a surrogate. `st.characters` would first spend seconds on Unicode's tables.
_points = st.integers(0, 0xFF) | st.integers(0x100, 0xD7FF) | st.integers(0xE000, 0x10FFFF)
_pieces = st.lists(st.sampled_from(MARKUP) | _points.map(chr), max_size=6).map("".join)
# The letter keeps a field from being empty, which would rightly leave its element out.
texts = st.builds("{}x{}".format, _pieces, _pieces)


def result(chance, name, text, status=None):
    def metric(unit):
        ratio = chance.uniform(0.5, 3)
        verdict = chance.choice([*get_args(Verdict), *["unchanged"] * 6])
        return Metric(unit=unit, base=2, head=2 * ratio, ratio=ratio, verdict=verdict, note=text)

    status = status or chance.choice([*get_args(Status), "compared", "compared"])
    fields = {"metrics": {"time": metric("s"), f"own {text}": metric(f"per {text}")}}
    if status in ("new_failure", "broken_on_base", "flaky"):
        kind, in_build = chance.choice(get_args(FailureKind)), chance.random() < 0.3
        words = dict.fromkeys(("location", "source", "log"), text)
        failure = Failure(kind=kind, message=f"x{text}\n{text}", in_build=in_build, **words)
        fields = {"failure": failure}
    words = dict.fromkeys(("metric", "file", "function", "remark"), text)
    places = [Place(line=1, added=1, share=0.5, changed="function", **words)]
    counts = [Count(name=text, base=0, head=1, location=f"y{text}")]
    why = Explanation(places=places * chance.randint(0, 1), counts=counts, note=text)
    row = Result(id=name, status=status, note=text, group=text, explanation=why, **fields)
    remarks = {"doubt": text, "cautions": (text,), "edited": True}
    row = row.model_copy(
        update={key: each for key, each in remarks.items() if chance.random() < 0.1}
    )
    if row.flagged and chance.random() < 0.2:
        return row.model_copy(update={"accepted": Acceptance(by=text, reason=text)})
    return row


def holding(text, seed, rows=12):
    """For one seed, the same report but for its text. Each id ends in `row` and its number."""
    chance = random.Random(seed)
    results = [result(chance, f"{n % 2}{text}::{text}row{n:04}", text) for n in range(rows)]
    lists = ("problems", "warnings", "notes", "changed_benchmark_files", "changed_dependency_files")
    fields = {name: (text,) * chance.choice([0, 1, 2, 12]) for name in lists}
    fields["left_out"] = tuple(f"{text}::{text}out{n}" for n in range(chance.choice([0, 1, 12])))
    if chance.random() < 0.3:
        fields["imported"] = Imported(tool=text, base_file=text, head_file=text)
    if chance.random() < 0.5:
        reached = [{"touched": True, "touched_by": text}, {"touched": False}, {}]
        results = [row.model_copy(update=chance.choice(reached)) for row in results]
        functions = [ChangedFunction(file=text, function=text, line=1)] * chance.choice([1, 60])
        fields["coverage"] = Coverage(changed=61, covered=chance.randint(0, 1), uncovered=functions)
    words = dict.fromkeys(("system", "cpu", "python"), text)
    hardware = {"packages": {text: text}, "gpus": (Gpu(name=text, driver=text),)}
    return report(
        conclude(results, fields["problems"]),
        *results,
        base_name=text,
        head_name=text,
        machine=MACHINE.model_copy(update=words | hardware),
        settings=Settings(suites=(text,), keyword=text, commands=(Command(name=text, run=text),)),
        **fields,
    )


seeds = st.integers(0, 2**32)
