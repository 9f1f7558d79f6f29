from topictorch.results.sources import Sources, describe, refuse_inside, write  # noqa: F401  # MOVED: use results.sources
from topictorch.tasks.job import Job

refuse_changed = Job.refuse_changed_inputs  # MOVED: use job.refuse_changed_inputs(now)
