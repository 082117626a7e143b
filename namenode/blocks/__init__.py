"""Where replicas are and where they should be. A pure core: no clock, disk, socket or thread."""
