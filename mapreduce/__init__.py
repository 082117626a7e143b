"""MapReduce jobs, run locally or where a cluster keeps their input."""
