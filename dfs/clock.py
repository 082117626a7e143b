"""Time as a daemon saw it pass."""

import time

TICK_S = 0.25


class ObservedClock:
    """Advances by at most two ticks however late a tick comes.

    Timeouts use this clock, so a daemon that was paused or starved blames nobody on waking.
    """

    def __init__(self) -> None:
        self.now = 0.0
        self._last_tick = time.monotonic()

    def tick(self, monotonic_s: float) -> float:
        self.now += min(monotonic_s - self._last_tick, 2 * TICK_S)
        self._last_tick = monotonic_s
        return self.now

    def wait_for_tick(self) -> float:
        time.sleep(TICK_S)
        return self.tick(time.monotonic())
