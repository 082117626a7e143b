"""A pytest fixture that gives other projects a cluster."""
