"""The NameNode's part in jobs. It hosts the scheduler, and never looks inside a job's code."""

from namenode.jobs.routes import add_job_routes
from namenode.jobs.service import JobService

__all__ = ["JobService", "add_job_routes"]
