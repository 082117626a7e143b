"""Finding and copying files in bulk, between the cluster, this machine's disk and other storage."""
