"""The NameNode: the namespace, the block map and the job service."""
