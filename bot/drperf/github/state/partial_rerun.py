"""Putting the rows of `/perf rerun -k` into the report before it. No I/O."""

from drperf.github.state.acceptance import needs_acceptance
from drperf.judge.doubt import doubted_unless_any_is_decided
from drperf.model import Report, Result, conclude
from drperf.storage.shards import joint_coverage


def merge_rerun(earlier: Report | None, fresh: Report, keyword: str) -> Report:
    """`fresh`, in which the benchmarks that `keyword` left out keep their `earlier` verdicts."""
    measured = {row.id: row for row in fresh.benchmarks if row.status != "unmeasured"}
    if earlier and (earlier.base, earlier.head) == (fresh.base, fresh.head):
        rows = {row.id: row for row in earlier.benchmarks}
        # Not being timed this time takes no verdict away.
        rows |= {
            name: row
            for name, row in measured.items()
            if not (row.is_untimed and name in rows and rows[name].status != "unmeasured")
        }
        # A run that stopped short may have left rows with too few samples to show their regression.
        if fresh.problems:
            rows |= {
                row.id: row
                for row in earlier.benchmarks
                if row.flagged or (row.doubt and not rows[row.id].flagged)
            }
        said = f"Only what matches -k `{keyword}` was measured again; the rest is from before."
        notes = (said, *fresh.problems, *fresh.notes, *earlier.notes)
        whole, problems = earlier, earlier.problems
        coverage = joint_coverage([earlier.coverage, fresh.coverage]) or earlier.coverage
    else:
        carried = [_carried(row, earlier) for row in earlier.benchmarks] if earlier else []
        rows = {row.id: row for row in fresh.benchmarks}
        rows |= {row.id: row for row in carried if needs_acceptance(row)} | measured
        said = f"Only what matches -k `{keyword}` was measured on this commit."
        notes = fresh.notes
        whole, problems = fresh, (said, *fresh.problems)
        coverage = fresh.coverage
    results = doubted_unless_any_is_decided(tuple(rows.values()))
    return whole.model_copy(
        update={
            "benchmarks": results,
            "conclusion": conclude(results, problems),
            "coverage": coverage,
            "left_out": tuple(name for name in whole.left_out if name not in rows),
            "problems": problems,
            "warnings": tuple(dict.fromkeys((*fresh.warnings, *whole.warnings))),
            "notes": tuple(dict.fromkeys(notes)),
        }
    )


def _carried(row: Result, report: Report) -> Result:
    return row.model_copy(update={"note": row.note or f"As measured on {report.head[:7]}."})
