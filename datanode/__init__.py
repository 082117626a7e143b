"""The DataNode: stores replicas, and runs tasks beside them."""
