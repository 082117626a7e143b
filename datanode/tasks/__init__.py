"""A DataNode's part in jobs: running attempts, and serving the partitions they leave."""

from datanode.tasks.service import TaskService

__all__ = ["TaskService"]
