"""Reading the state from a pull request, and writing back what an event makes of it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from drperf.github.api.client import Client
from drperf.github.api.payloads import Comment, PullRequest
from drperf.github.api.transport import ApiError
from drperf.github.display.check import Check
from drperf.github.display.comments import Comments, state_of
from drperf.github.display.texts import CheckMessage, mention, pull_context, render_state
from drperf.github.display.writes import Writes, writes_for
from drperf.github.plan import Policy
from drperf.github.runner.job import WorkflowJob, annotate, log
from drperf.github.runner.tasks import SKIP_LABEL
from drperf.github.state.encoding import decode, encode, fit
from drperf.github.state.record import newest
from drperf.github.state.transitions import MentionFailed, Muted, Situation, StateEvent, advance
from drperf.model import Report
from drperf.report.markdown import MARKER


class Display:
    """The comment and the check of `head`, as they stood when this object was made."""

    def __init__(
        self,
        job: WorkflowJob,
        client: Client,
        pull: PullRequest,
        policy: Policy,
        head: str,
        opened_check: int | None = None,
    ) -> None:
        self.pull, self._mode = pull, policy.config.comment
        self.check = Check(client, policy, head, opened_check)
        in_check = decode(self.check.hidden)
        # Last, so that little time passes between reading the comment and writing it.
        self.comments = Comments(client, pull.number, policy.name)
        sticky = self.comments.sticky
        self._copies = [state for state in (sticky and state_of(sticky), in_check) if state]
        self.state = newest(self._copies)
        self.situation = at = Situation(
            head=head,
            latest=pull.head,
            run_url=job.run_url,
            newest_comment=max((comment.id for comment in self.comments.all), default=0),
            closed=pull.state != "open",
            opted_out=pull.has_label(SKIP_LABEL),
            fork=pull.is_fork_of(job.repository),
        )
        context = pull_context(job, pull.number, pull.base_name, policy)
        self._context = replace(context, latest_head=at.latest, fork=at.fork)
        self.failed_writes: list[ApiError] = []

    @property
    def is_torn(self) -> bool:
        """Whether two jobs' writes have crossed, so that the comment and the check disagree."""
        state = self.state
        shown = state.showing != "paused" and state.report_on(self.situation.head) is not None
        return shown and any(copy.acceptances != state.acceptances for copy in self._copies)

    @property
    def is_muted(self) -> bool:
        return self.state.muted if self.comments.sticky else self._asked_for_silence

    def apply(
        self, event: StateEvent, tolerate: Callable[[ApiError], bool] = lambda _: False
    ) -> None:
        """Advance the state, and bring GitHub into step with it.

        A failed write does not stop the others. At the end, the first failure that `tolerate`
        rejects is raised, and the rest are warnings.
        """
        self.situation = replace(self.situation, now=time.time())
        before, self.state = self.state, advance(self.state, event, self.situation)
        if self.state is not before:  # a command's own run has no logs and no report to link to
            self._context = replace(self._context, run_url=self.state.run_url)
        self._write(writes_for(event, before, self.state, self.situation, self._mode))
        fatal = next((error for error in self.failed_writes if not tolerate(error)), None)
        for error in self.failed_writes:
            if error is not fatal:
                annotate("warning", str(error))
        if fatal:
            raise fatal

    def _write(self, writes: Writes) -> None:
        if writes.remark:
            log(writes.remark)
        # An earlier run's green check should go before anything else can hold a new run up.
        starting = isinstance(writes.check, CheckMessage) and writes.check.status == "running"
        if writes.check and starting:
            self._write_check(writes.check)
        if writes.amendment:
            self._write_comment(writes)
        elif not self._write_news(writes) and writes.mention:
            self.state = advance(self.state, MentionFailed(), self.situation)
            self._write_news(replace(writes, mention=False))
        if writes.check and not starting:
            self._write_check(writes.check)

    def _write_news(self, writes: Writes) -> bool:
        """Write the comment and then any mention of its result. Returns whether both are up."""
        try:
            sticky, report = self._write_comment(writes), self.state.report
            if sticky and report and writes.mention:
                line = mention(report, self._context.name, self.pull.author, sticky)
                self.comments.say_once("notification", line)
        except ApiError as error:
            self.failed_writes.append(error)
            return False
        return sticky is not None

    def _write_comment(self, writes: Writes) -> Comment | None:
        sticky = self.comments.sticky
        if writes.comment == "leave" or (writes.comment == "edit" and not sticky):
            return None
        muted = self.is_muted
        if muted and not writes.amendment:
            log("not posting: the pull request is muted")
            return None
        if muted != self.state.muted:
            self.state = advance(self.state, Muted(None, muted), self.situation)
        report = self.state.report if writes.redraw else None
        stored, shown = fit(self.state), sticky.body if sticky else None
        text = render_state(stored, report, shown, self._context, reserve=len(encode(stored)))
        return self.comments.write_sticky(
            lambda author: encode(stored.but(author=author)) + text.removeprefix(MARKER)
        )

    def _write_check(self, message: Report | CheckMessage) -> None:
        if isinstance(message, Report):
            message = CheckMessage.of_report(message, replace(self._context, templates=()))
        try:
            self.check.show(message, self._context.run_url, encode(fit(self.state)))
        except ApiError as error:
            if error.refused:  # the comment is still worth having
                annotate("warning", str(error))
            else:
                self.failed_writes.append(error)

    @cached_property
    def _asked_for_silence(self) -> bool:
        return self.comments.ask_for_silence(self.pull.author)
