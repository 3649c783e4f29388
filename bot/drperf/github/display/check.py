"""Writing the check on a commit, which is what branch protection can require."""

from functools import cached_property

from drperf.github.api.client import Client
from drperf.github.api.payloads import CheckRun
from drperf.github.api.transport import ApiError, create_once
from drperf.github.display.texts import MAX_TITLE, CheckMessage
from drperf.github.plan import Policy
from drperf.github.runner.job import log
from drperf.report.markdown import title
from drperf.text import one_line

# By a check run's conclusion. A commit status has fewer, and the others count as success.
_STATUS_STATES = {None: "pending", "failure": "failure", "cancelled": "error"}


class Check:
    """A check run, and a commit status where the check blocks or the token may not make a run."""

    def __init__(
        self, client: Client, policy: Policy, commit: str, opened: int | None = None
    ) -> None:
        """`opened` is the id of the check run that the plan step left in progress."""
        self._client, self._commit, self.opened = client, commit, opened
        self._name, self._mode = title(policy.name), policy.config.check

    @property
    def hidden(self) -> str:
        """The encoded state that the last job left in the check run."""
        return (self._latest and self._latest.text) or ""

    def show(self, message: CheckMessage, url: str | None, hidden: str = "") -> None:
        if self._mode == "off":
            return
        try:
            self._write_run(message, url, hidden)
        except ApiError as error:
            # Where both exist under one name, branch protection waits for both.
            if not error.refused or self._write_status(message, url):
                raise
            log(f"set a commit status in place of a check ({error})")
            return
        # GitHub files a workflow token's check run under the commit's first workflow run. A later
        # one, even a skipped one for a label, can then hide the check from branch protection.
        if self._mode == "blocking" and (refusal := self._write_status(message, url)):
            log(f"a required check can go missing without a status ({refusal})")

    def abandon(self, reason: str, url: str | None) -> None:
        """End the check run that the plan step began, unless another job has dealt with it."""
        latest = self._latest
        if latest and latest.id == self.opened and latest.status != "completed":
            self.show(CheckMessage.of_error("Could not publish", reason), url, self.hidden)

    @cached_property
    def _latest(self) -> CheckRun | None:
        if self._mode == "off":
            return None
        try:
            runs = self._client.check_runs(self._commit, self._name)
        except ApiError:
            return None  # it only saves a new check run, and writing will name any real trouble
        return max(runs, key=lambda run: run.id, default=None)

    def _write_run(self, message: CheckMessage, url: str | None, hidden: str) -> None:
        conclusion = self._conclusion(message)
        output = _given(
            title=one_line(message.title, MAX_TITLE),
            summary=message.summary,
            annotations=list(message.annotations),
            text=hidden,
        )
        fields = _given(
            name=self._name,
            status="completed" if conclusion else "in_progress",
            conclusion=conclusion,
            output=output,
            details_url=url,
        )

        def look_again() -> int | None:
            del self._latest
            return self._update(fields)

        self.opened = self._update(fields) or create_once(
            lambda: self._client.create_check({"head_sha": self._commit, **fields}).id, look_again
        )

    def _update(self, fields: dict[str, object]) -> int | None:
        """Write to the run in progress, whichever job began it, and return its id on success."""
        if self._latest:  # a finished run cannot reopen
            self.opened = self._latest.id if self._latest.status != "completed" else None
        if self.opened is None:
            return None
        try:
            self._client.update_check(self.opened, fields)
        except ApiError as error:
            if error.refused:  # another app made the run
                return None
            raise
        return self.opened

    def _write_status(self, message: CheckMessage, url: str | None) -> ApiError | None:
        """Returns GitHub's refusal, where the token may not set a status."""
        fields = _given(
            context=self._name,
            state=_STATUS_STATES.get(self._conclusion(message), "success"),
            description=one_line(message.title, MAX_TITLE),
            target_url=url,
        )
        try:
            self._client.set_status(self._commit, fields)
        except ApiError as error:
            if error.refused:
                return error
            raise
        return None

    def _conclusion(self, message: CheckMessage) -> str | None:
        if message.status == "running":
            return None
        if message.status in ("pass", "skipped"):
            return "success" if message.status == "pass" else "skipped"
        if self._mode == "informational":
            return "neutral"
        return "cancelled" if message.status == "cancelled" else "failure"


def _given(**fields: object) -> dict[str, object]:
    """The fields that have a value, since GitHub refuses a null."""
    return {name: value for name, value in fields.items() if value}
