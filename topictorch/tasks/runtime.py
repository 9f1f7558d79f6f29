from topictorch.tasks.job import Job, load_torch  # noqa: F401  # MOVED: use tasks.job.load_torch

computing = Job.threads_and_kernels  # MOVED: use job.threads_and_kernels()
