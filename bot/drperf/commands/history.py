"""`drperf history`."""

import re
import sys
from argparse import Namespace
from urllib.parse import urlsplit

from drperf.commands.histories import open_store, warn
from drperf.commands.options import read_config
from drperf.commands.output import collection_paused, output_folder
from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.history.findings import Findings
from drperf.history.line import Line, main_tip, read_line, require_place
from drperf.history.store import REF, Store
from drperf.history.timeline import Timeline, read_timeline
from drperf.report.history import PAGE_FILE, write_history
from drperf.report.history.words import release_notes
from drperf.text import log_safe, one_line, plural
from drperf.worker.naming import is_selected
from drperf.workspace.git import Repository, open_repository, remote_name
from drperf.workspace.git.revisions import find_commit


def run(args: Namespace) -> int:
    with output_folder(args) as out, collection_paused():
        config, repo = read_config(args), open_repository(args.repo)
        try:
            is_selected("", args.keyword)
        except ValueError as error:
            raise DrPerfError(str(error)) from None
        store = open_store(repo, args.name)
        line = _line(repo, store, args.revision, config)
        since = (
            (require_place(repo, line, args.since), one_line(args.since)) if args.since else None
        )
        timeline = read_timeline(store, line, config)
        _require_entries(timeline, repo, is_whole=not args.revision)
        findings = Findings(timeline, since)
        subjects = findings.subjects(lambda benchmark: is_selected(benchmark, args.keyword))
        if not subjects:
            matching = f" that matches -k {args.keyword!r}" if args.keyword else ""
            recent = f" since {args.since}" if args.since else ""
            raise DrPerfError(f"the history has no benchmark{matching}{recent}")
        url = _web_address(repo)
        write_history(findings, subjects, out, url)
        for text in release_notes(findings, subjects, url):
            print(log_safe(text))
        sys.stdout.flush()
        print(f"Results are in {log_safe(str(out))}; {PAGE_FILE} has plots", file=sys.stderr)
    return 0


def _line(repo: Repository, store: Store, revision: str | None, config: Config) -> Line:
    """By default main's, unless nothing on it is tracked and something on HEAD's is."""
    if revision:
        return read_line(repo, find_commit(repo, revision), config.release_tags)
    line = read_line(repo, main_tip(repo), config.release_tags)
    if any(file.commit in line.places for file in store.files()):
        return line
    return read_line(repo, find_commit(repo, "HEAD"), config.release_tags)


def _require_entries(timeline: Timeline, repo: Repository, *, is_whole: bool) -> None:
    """Unless the line `is_whole`, later commits are left out as asked."""
    for remark in timeline.remarks():
        warn(remark)
    if timeline.strays and (is_whole or repo.is_shallow()):
        why = "are not on this branch: another's, or rewritten ones"
        if repo.is_shallow():
            why = f"this shallow clone lacks; {repo.how_to_deepen()}"
        warn(f"left out {plural(timeline.strays, 'comparison')} of commits that {why}")
    if not timeline.made:
        tip = timeline.line.sha(timeline.line.tip)[:7]
        raise DrPerfError(f"{REF} has no history up to {tip}; start one with `drperf track`")


def _web_address(repo: Repository) -> str | None:
    """The remote's, without any credentials."""
    remote = remote_name(repo)
    url = (remote and repo.ask("config", "--get", f"remote.{remote}.url")) or ""
    try:
        parts = urlsplit(re.sub(r"^([\w.-]+@[\w.-]+):/?", r"ssh://\1/", url))
    except ValueError:
        return None
    path = parts.path.rstrip("/").removesuffix(".git")
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    return f"https://{parts.hostname}{path}" if parts.scheme in ("ssh", "git") else None
