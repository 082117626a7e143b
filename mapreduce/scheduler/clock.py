"""Time as the scheduler has seen it pass."""

MAX_STEP_S = 0.5


class Clock:
    """Timeouts use `observed`, so a driver that was paused or suspended blames nobody."""

    def __init__(self) -> None:
        self.now = 0.0
        self.observed = 0.0

    def advance(self, now: float) -> None:
        self.observed += min(max(now - self.now, 0.0), MAX_STEP_S)
        self.now = now
