"""Tools for a job's author: trace, check, debug and advice. See docs/debugging.md."""
