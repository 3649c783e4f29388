"""Loading head's suite, only to see what it holds."""

from contextlib import closing

from drperf.errors import DrPerfError
from drperf.measure.plan.subjects import Listing
from drperf.measure.stops import OutOfTime, WrongCode
from drperf.measure.workers.launcher import Launcher
from drperf.measure.workers.orders import OrderWriter
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.reads import Reads
from drperf.measure.workers.worker import Limits
from drperf.model import Settings
from drperf.workspace.trees import Workspace


def list_head(workspace: Workspace, settings: Settings, deadline: float) -> Listing:
    orders, launcher = OrderWriter(workspace, settings), Launcher(workspace, settings.threads)
    limits = Limits(settings.timeout, deadline, settings.memory_limit)
    with closing(Pool(workspace, orders, launcher, Reads(workspace.scratch, []))) as pool:
        try:
            return pool.listing(workspace.tree("head", "head"), limits)
        except OutOfTime:
            raise DrPerfError("the budget ran out while the suite was being loaded") from None
        except WrongCode as error:
            raise DrPerfError(str(error)) from None
