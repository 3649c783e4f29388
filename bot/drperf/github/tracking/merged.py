"""The pull request that brought a step to main: what was accepted there, and telling it once."""

from collections.abc import Iterator
from dataclasses import dataclass

from drperf.github.api.client import Client
from drperf.github.api.payloads import PullRequest
from drperf.github.display.display import Display
from drperf.github.plan import Plan
from drperf.github.runner.job import WorkflowJob, log
from drperf.github.state.acceptance import apply_acceptances
from drperf.history.line import Line
from drperf.model import Report
from drperf.model.entry import Wanted
from drperf.report.escape import code, link, prose
from drperf.report.history.words import commit_link
from drperf.report.markdown import title
from drperf.report.view import Row, build_view

_MOST_COMMITS = 50  # each takes a request
_MOST_ROWS, _MOST_CAUSES = 10, 3


@dataclass(frozen=True)
class Merged:
    job: WorkflowJob
    plan: Plan
    display: Display

    @property
    def number(self) -> int:
        return self.display.pull.number

    def with_acceptances(self, report: Report) -> Report:
        return apply_acceptances(report, self.display.state.acceptances)

    def tell(self, report: Report) -> None:
        """Unless all of it was accepted, or the pull request wants no comments."""
        display, policy = self.display, self.plan.policy
        if not any(row.flagged for row in report.benchmarks) or policy.config.comment == "never":
            return
        if display.is_muted:
            log(f"not telling #{self.number}, which is muted")
            return
        log(f"telling #{self.number} of its step")
        display.comments.say_once(f"step {policy.name}".strip(), "\n".join(self._notice(report)))

    def _notice(self, report: Report) -> Iterator[str]:
        view, url, author = build_view(report), self.job.repository_url, self.display.pull.author
        is_named = self.plan.policy.config.notify and author and not author.endswith("[bot]")
        handle, branch = f"@{author} " if is_named else "", code(self.plan.base_name, 60)
        yield (
            f"{handle}{title(self.plan.policy.name)} measured {branch} before and after this pull "
            f"request ({commit_link(report.base, url)} and {commit_link(report.head, url)}), and "
            f"found {prose(view.headline)}."
        )
        yield ""
        groups = [view.groups[name] for name in ("new_failure", "regressed")]
        rows = {row.id: row for group in groups for row in group.rows[:_MOST_ROWS]}
        yield from (f"- {code(row.name, 120)}: {_what_happened(row)}" for row in rows.values())
        if rest := sum(row.flagged for row in report.benchmarks) - len(rows):
            yield f"- … and {rest:,} more"
        for cause in view.causes[:_MOST_CAUSES]:
            where = f"{code(cause.location, 120)} in {code(cause.function, 80)}"
            yield from ("", f"Likely cause: {where}, {prose(cause.effect)}.")
        run = self.job.run_url
        yield from ("", f"{link('The run', run) if run else 'The run'} has the whole report.")


def find_merged(
    job: WorkflowJob, client: Client, plan: Plan, line: Line, wanted: Wanted, report: Report
) -> Merged | None:
    """The one pull request that brought every commit of a comparison, if that found a change."""
    verdicts = {metric.verdict for row in report.benchmarks for metric in row.metrics.values()}
    commits = line.commits[line.places[wanted.base] + 1 : line.places[wanted.commit] + 1]
    has_news = report.conclusion == "fail" or "better" in verdicts
    if wanted.anchor or not has_news or not 0 < len(commits) <= _MOST_COMMITS:
        return None
    pulls = (_pull_of(client, commit.sha, plan.base_name) for commit in commits)
    if (pull := next(pulls)) is None or any(each != pull for each in pulls):
        return None
    return Merged(job, plan, Display(job, client, pull, plan.policy, pull.head))


def _pull_of(client: Client, commit: str, branch: str) -> PullRequest | None:
    merged = (each for each in client.pulls_with(commit) if each.base_name == branch)
    return next((each for each in merged if each.merged_at), None)


def _what_happened(row: Row) -> str:
    if row.status == "new_failure" and row.failure:
        return f"**{prose(row.failure.title)}**, {code(row.failure.message, 200)}"
    worse = (figure for figure in row.figures if figure.verdict == "worse")
    return "; ".join(
        f"{prose(f.label)} {prose(f.base)} → {prose(f.head)} (**{prose(f.change or 'worse')}**)"
        for f in worse
    )
