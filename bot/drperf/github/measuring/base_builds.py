"""Building base by itself, for later runs. Nothing of head is checked out, read or run."""

import time
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.github.measuring.step import planned_config
from drperf.github.plan import Plan
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, log
from drperf.storage.scratch import scratch_folder
from drperf.workspace.build.cache import BASE_BUILDS, BuildCache
from drperf.workspace.build.install import InstallOptions
from drperf.workspace.checkouts import check_out_sides
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import Revisions
from drperf.workspace.interpreter import find_python
from drperf.workspace.prepare import cache_base_builds
from drperf.workspace.project.contents import Contents, find_contents


def build_base(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    config = planned_config(job, plan)
    deadline = time.monotonic() + config.budget
    alone = Revisions(plan.base, plan.base, None, None, uncommitted=(), changed=())
    with scratch_folder() as scratch:
        checkouts = check_out_sides(open_repository(folders.code), alone, scratch)
        try:
            contents = find_contents([checkouts.base], config)
        except DrPerfError:  # the pull request adds it
            contents = Contents()
        options = InstallOptions(
            python=find_python(config.python),
            logs=scratch / "logs",
            build=config.build,
            deadline=deadline,
            cache=BuildCache(Path(job.require(BASE_BUILDS)), config.build_cache, scope=""),
            announce=log,
        )
        cache_base_builds(checkouts, contents, config.import_path, options)
