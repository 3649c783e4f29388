"""`drperf bisect`: find the commit that caused a regression. docs/bisect.md explains how."""

import sys
from argparse import Namespace

from drperf import storage
from drperf.commands.bisect.answer import EXIT_STATUS, FILE, summary_lines
from drperf.commands.bisect.bisector import Bisector
from drperf.commands.bisect.search import CommitGraph
from drperf.commands.bisect.steps import Steps
from drperf.commands.options import read_config
from drperf.commands.output import output_folder
from drperf.report.progress_display import open_progress
from drperf.text import log_safe
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import resolve_revisions


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        config, repo = (
            read_config(args).with_flags({"untouched": "measure"}),
            open_repository(args.repo),
        )
        bad = args.bad or "HEAD"
        ends = resolve_revisions(repo, args.good, bad, exact_base=True, out=repo.path)
        interrupted = False
        with open_progress() as progress:
            steps = Steps(repo.path, out, config.budget, progress)
            bisector = Bisector(CommitGraph(repo), steps, config, ends.base, ends.head)
            steps.clear()  # only once the ends are known to be good input
            try:
                found = bisector.run()
            except KeyboardInterrupt:
                found, interrupted = bisector.cut_short("The search was interrupted."), True
        if bisector.evidence:
            steps.present(bisector.evidence)
        storage.write_record(out / FILE, found)
    for line in summary_lines(found):
        print(log_safe(line))
    print(f"Results are in {log_safe(str(out))}", file=sys.stderr)
    if interrupted:
        raise KeyboardInterrupt
    return EXIT_STATUS[found.outcome]
