"""HTTP between the parts of a cluster: `peer` calls, `server` answers."""
