"""The scrub: reading every replica now and then, so that rot is found while copies remain."""

import random
import time

from datanode.store import Store
from dfs.settings import Settings


def run_scrub(store: Store, settings: Settings) -> None:
    """Spreads each pass over the cycle, or over longer if that would read too fast."""
    cycle_s = settings.timing.scrub_cycle_s
    while True:
        time.sleep(min(cycle_s / 10, 60))
        block_ids = store.ledger.block_ids()
        random.shuffle(block_ids)  # so that restarts do not always cut off the same ones
        for block_id in block_ids:
            size_bytes = store.verify(block_id)
            time.sleep(max(size_bytes / settings.scrub_bytes_per_s, 0.9 * cycle_s / len(block_ids)))
