"""From map output to sorted groups: partition, spill, sort, merge and group."""
