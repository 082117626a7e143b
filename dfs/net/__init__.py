"""HTTP between the parts of a cluster: `link` and `namenode` ask, `app` and `server` answer."""
