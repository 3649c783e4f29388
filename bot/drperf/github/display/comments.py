"""A pull request's comments: finding the bot's own, and writing so that nothing is said twice."""

import contextlib
from collections.abc import Callable

from drperf.github.api.client import Client
from drperf.github.api.payloads import Comment
from drperf.github.api.transport import ApiError, create_once
from drperf.github.runner.job import log
from drperf.github.runner.tasks import find_command
from drperf.github.state.encoding import decode
from drperf.github.state.record import State
from drperf.report.markdown import MARKER

ACTIONS_BOT = "github-actions[bot]"
_MAX_LOOKUPS = 3  # anyone can write `/perf mute`, and must not use up the rate limit


def state_of(comment: Comment) -> State | None:
    # From the second line only: further down, the code under test has chosen some of the text.
    return decode(comment.body.partition("\n")[2].partition("\n")[0])


class Comments:
    """The comments as they stood when this object was made, with its own writes."""

    def __init__(self, client: Client, number: int, name: str) -> None:
        self._client, self._number = client, number
        self._marker = f"<!-- drperf name={name} -->" if name else MARKER
        self._sent: set[str] = set()
        self._stickies: list[Comment] = []
        self._refresh()

    @property
    def sticky(self) -> Comment | None:
        """The one comment that the bot keeps up to date."""
        return self._stickies[0] if self._stickies else None

    def write_sticky(self, text: Callable[[str | None], str]) -> Comment:
        """Create or edit the sticky comment. `text` gives all after the marker, for an author."""
        try:
            return self._write_sticky(text)
        except ApiError as error:
            if error.status != 404 or self.sticky is None:
                raise
        log("the comment has just been deleted, so it is made again")
        self._refresh()
        return self._write_sticky(text)

    def say_once(self, tag: str, line: str) -> None:
        """Add a comment, unless one of the bot's has this tag."""
        hidden = f"<!-- dr-perf {tag} -->"

        def find() -> Comment | None:
            tagged = (c for c in self.all if c.body.rstrip().endswith(hidden))
            return next(filter(self._is_ours, tagged), None)

        if find() is None:
            self._create(f"{line} {hidden}", find)

    def ask_for_silence(self, author: str) -> bool:
        """Whether the last word of the pull request's `author` or a maintainer is `/perf mute`."""
        refused: set[str] = set()
        for comment in reversed(self.all):
            command = find_command(comment.body)
            if not command or command.name not in ("mute", "unmute") or comment.author in refused:
                continue
            if comment.author == author or (
                len(refused) < _MAX_LOOKUPS and self._client.can_write(comment.author)
            ):
                return command.name == "mute"
            refused.add(comment.author)
        return False

    def _write_sticky(self, text: Callable[[str | None], str]) -> Comment:
        if self.sticky is None:
            created = self._create(f"{self._marker}\n{text(ACTIONS_BOT)}", lambda: self.sticky)
            self._stickies = self._stickies or [created]
        comment, *duplicates = self._stickies
        for duplicate in duplicates:  # two jobs created one at the same moment
            with contextlib.suppress(ApiError):
                self._client.delete_comment(duplicate.id)
        self._stickies = [comment]
        # The state names the comment's author, which only GitHub's reply gives for certain.
        body = f"{self._marker}\n{text(comment.author or None)}"
        if body.strip() != comment.body.strip():
            self._client.edit_comment(comment.id, body)
            self._stickies = [comment.model_copy(update={"body": body})]
        return self._stickies[0]

    def _create(self, body: str, find: Callable[[], Comment | None]) -> Comment:
        def look_again() -> Comment | None:
            self._refresh()
            return find()

        self._sent.add(body.strip())
        return create_once(lambda: self._client.create_comment(self._number, body), look_again)

    def _refresh(self) -> None:
        self.all = self._client.comments(self._number)
        # Anyone can paste the marker, so the author must match too.
        marked = (comment for comment in self.all if comment.body.startswith(self._marker))
        self._stickies = list(filter(self._is_ours, marked))

    def _is_ours(self, comment: Comment) -> bool:
        if (login := self._client.login) is not None:
            return comment.author.casefold() == login.casefold()
        if not comment.author.endswith("[bot]"):
            return False
        if comment.author == ACTIONS_BOT or comment.body.strip() in self._sent:
            return True
        # GitHub will not say which app we are. The state names its author, so a copy is found out.
        theirs = (c for c in self.all if c.author == comment.author)
        return any((state := state_of(c)) and state.author == c.author for c in theirs)
