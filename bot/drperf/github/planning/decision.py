"""Whether a request leads to a run, given the pull request and the config."""

from dataclasses import dataclass

from drperf.config import Config
from drperf.github.api.payloads import PullRequest
from drperf.github.planning.fetch import Code
from drperf.github.runner.job import log
from drperf.github.runner.tasks import CLOSED, RUN_LABEL, SKIP_LABEL, Ignore, RunRequest
from drperf.github.state.transitions import OptedOut, Skipped


@dataclass(frozen=True)
class Refuse:
    """No run, although somebody expected one, so the log gets a warning."""

    reason: str


@dataclass(frozen=True)
class Measure:
    paths: tuple[str, ...] = ()  # unless it touches none of these


Decision = Ignore | Refuse | Skipped | OptedOut | Measure

NO_LISTED_PATH = Skipped("the pull request changes none of the listed paths")


def decide(request: RunRequest, pull: PullRequest, config: Config, *, exposed: bool) -> Decision:
    """`exposed` says that the code is a fork's, and would run within the token's reach."""
    if pull.state != "open":
        return Ignore(CLOSED)
    if pull.has_label(SKIP_LABEL):
        return OptedOut()
    if request.opting_out:
        return Ignore(f"the {SKIP_LABEL} label has been removed again")
    wanted = request.explicit or pull.has_label(RUN_LABEL)
    if config.opt_in and not wanted:
        return Skipped(f"the pull request does not have the {RUN_LABEL} label")
    if config.skip_drafts and pull.draft and not wanted:
        return Skipped("the pull request is a draft")
    if exposed:
        return Refuse(
            "a fork's code could read the token when all steps share one process; "
            "use the action, which measures in a container"
        )
    return Measure(() if wanted else config.paths)


def is_superseded(request: RunRequest, latest: str, code: Code) -> bool:
    """Whether a later push has an event of its own. Just after a push, the API may be behind."""
    lagging = latest in (request.before, code.base) or latest in code.history
    if superseded := not (request.explicit or latest == request.head or lagging):
        log(f"nothing to do: {latest[:7]} has superseded {request.head[:7]}")
    return superseded


def is_overtaken(shown: str | None, latest: str, code: Code) -> bool:
    """Whether the pull request has moved on, and the comment shows a later commit than `code`."""
    if code.head == latest or shown in (None, code.head):
        return False
    if overtaken := shown == latest or shown not in code.history:
        log("nothing to do: the comment is already about a newer commit")
    return overtaken
