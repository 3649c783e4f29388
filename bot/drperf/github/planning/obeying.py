"""Carrying out a comment's command, and those that a job which wrote at the same time undid."""

import math
from contextlib import suppress

from drperf.github.display.display import Display
from drperf.github.planning.commands import (
    COMMANDS,
    Access,
    AlreadyObeyed,
    Command,
    Denial,
    Hint,
    Invocation,
)
from drperf.github.planning.pull_handle import PullHandle
from drperf.github.runner.job import annotate, log
from drperf.github.runner.tasks import CommandRequest, RunRequest, find_command
from drperf.github.state.transitions import WritesCrossed
from drperf.report.escape import code
from drperf.spelling import nearest

_MOST_PENDING = 10  # anyone can write a command, and must not use up the rate limit
_ROUNDS = 4


def obey(handle: PullHandle, asked: CommandRequest) -> RunRequest | None:
    """Carry out the command, and return what it wants measured."""
    call, request = Invocation(handle, asked), None
    try:
        command = _find(asked.text.name)
        if not _is_allowed(call, command.access):
            raise Denial(f"it needs write access, which {code(asked.author, 60)} does not have")
        if command.changes_state:
            pending = _pending(handle.display(), asked)
            _replay(handle, [other for other in pending if other.comment < asked.comment])
        with suppress(AlreadyObeyed):
            request = command.run(call)
    except Denial as denial:
        # Never at the start of a line, where it would be read as a command of ours.
        refusal = f"Refused `/perf {command.name}`, because {denial}."
        annotate("warning", refusal)
        call.react("-1")
        call.reply(refusal)
        return None
    except Hint as hint:
        call.react("confused")
        call.reply(str(hint))
        return None
    if command.changes_state:
        catch_up(handle, asked)
    log(f"obeyed /perf {command.name} from {asked.author}")
    call.react("rocket" if request else "+1")
    return request


def catch_up(handle: PullHandle, own: CommandRequest | None = None) -> None:
    """After writing the state, restore what that write, or one that crossed it, has undone.

    GitHub cannot edit a comment on condition that it is unchanged. But the commands are all still
    there, and whoever writes last also reads last.
    """
    saved = None
    for _ in range(_ROUNDS):
        display = handle.display()
        if display.state.saved == saved:  # what is left cannot be carried out
            break
        saved = display.state.saved
        pending = _pending(display, own)
        if display.is_torn:
            display.apply(WritesCrossed(), tolerate=lambda _: True)
        elif not pending:
            break
        _replay(handle, pending)


def _pending(display: Display, own: CommandRequest | None) -> list[CommandRequest]:
    """The commands that the state does not reflect, oldest first."""
    state, found = display.state, []
    floor: float | None = state.commands_after
    if floor is None:  # an older release wrote it, and kept no record
        floor = own.comment if own else math.inf
    for comment in display.comments.all:
        # Whoever edited a comment could speak in its author's name.
        if comment.id > max([floor, *state.obeyed]) and comment.updated_at == comment.created_at:
            text = find_command(comment.body)
            if text and (command := _named(text.name)) and command.changes_state:
                found.append(CommandRequest(display.pull.number, comment.id, comment.author, text))
    requests = {request.comment: request for request in found[-_MOST_PENDING:]}
    if own and own.comment not in state.obeyed:
        requests[own.comment] = own
    return [requests[comment] for comment in sorted(requests)]


def _replay(handle: PullHandle, requests: list[CommandRequest]) -> None:
    """Carry out other jobs' commands in silence: each has its own job to react or to refuse."""
    for request in requests:
        call, command = Invocation(handle, request), _find(request.text.name)
        if _is_allowed(call, command.access):
            with suppress(Hint, AlreadyObeyed):
                command.run(call)


def _named(name: str) -> Command | None:
    return COMMANDS.get(name.rstrip(".!") or "help")


def _find(name: str) -> Command:
    if command := _named(name):
        return command
    unknown = f"{code(f'/perf {name}', 60)} is not a command."
    if meant := nearest(name, COMMANDS):
        unknown += f" Did you mean {COMMANDS[meant].usage}?"
    raise Hint(f"{unknown} `/perf help` lists them all.")


def _is_allowed(call: Invocation, access: Access) -> bool:
    own = call.request.author == call.handle.pull.author
    if access is Access.ANYONE or (access is Access.AUTHOR and own):
        return True
    return call.handle.client.can_write(call.request.author)
