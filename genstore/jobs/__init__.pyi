from .budget import Budget as Budget
from .context import Job as Job, Limits as Limits, Usual as Usual
from .dataset import Dataset as Dataset, ReadFiles as ReadFiles
from .entry import job as job, task as task
from .pipeline import Pipeline as Pipeline
from .workers import (
    Workers as Workers,
    as_executor as as_executor,
    processes as processes,
    run_ahead as run_ahead,
)
