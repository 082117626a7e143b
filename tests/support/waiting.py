"""Waiting for something that another process does."""

import time


def wait_until(condition, what="", timeout_s=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"still waiting after {timeout_s} s: {what or condition}"
        )
        time.sleep(0.02)
    return value
