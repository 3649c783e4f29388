"""`drperf bisect`."""

import sys
from argparse import Namespace
from pathlib import Path

from drperf import storage
from drperf.bisect.history import History
from drperf.bisect.inquiry import Inquiry
from drperf.bisect.record import EXIT_STATUS, FILE, Bisection
from drperf.bisect.summary import summary_lines
from drperf.bisect.trials import Trials
from drperf.commands.options import output_folder, read_config
from drperf.report.progress_display import open_progress
from drperf.text import log_safe
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import resolve_revisions


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        return _bisect(args, out)


def _bisect(args: Namespace, out: Path) -> int:
    config, repo = read_config(args), open_repository(args.repo)
    ends = resolve_revisions(repo, args.good, args.bad or "HEAD", exact_base=True, out=repo.path)
    history = History(repo)
    history.start(ends.base, ends.head)  # bad input must not cost an earlier search's results
    interrupted = False
    with open_progress() as progress:
        trials = Trials(repo.path, out, config.budget, progress)
        trials.clear()
        inquiry = Inquiry(history, trials, config, ends.base, ends.head)
        try:
            found = inquiry.run()
        except KeyboardInterrupt:
            found, interrupted = inquiry.cut_short("The search was interrupted."), True
    if inquiry.evidence:
        trials.present(inquiry.evidence)
    _finish(found, out)
    if interrupted:
        raise KeyboardInterrupt
    return EXIT_STATUS[found.outcome]


def _finish(found: Bisection, out: Path) -> None:
    storage.write_record(out / FILE, found)
    for line in summary_lines(found):
        print(log_safe(line))
    print(f"Results are in {log_safe(str(out))}", file=sys.stderr)
