"""The real scheduler on simulated clusters: `python -m benchmarks.scale.scheduler`."""

import time
from collections import Counter

from tests.support.scheduler_scale import TimedCluster


class MeasuredCluster(TimedCluster):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.seconds, self.events = Counter(), Counter()

    def handle(self, event):
        started = time.process_time()
        actions = super().handle(event)
        self.seconds[type(event).__name__] += time.process_time() - started
        self.events[type(event).__name__] += 1
        return actions

    def microseconds(self, event_name):
        return 1e6 * self.seconds[event_name] / self.events[event_name]


def main():
    print("| DataNodes | An assignment | A progress report | Local maps |\n|--:|--:|--:|--:|")
    for nodes in (10, 100, 1000):
        cluster = MeasuredCluster(nodes, maps=99_998)
        counters = cluster.run().status.counters
        print(
            f"| {nodes:,} | {cluster.microseconds('Finished'):.0f} µs "
            f"| {cluster.microseconds('Progress'):.0f} µs "
            f"| {counters['local_map_tasks'] / counters['map_tasks']:.1%} |"
        )
    print("\n| DataNodes | 8,192 maps of 5 s |\n|--:|--:|")
    for nodes in (2**power for power in range(1, 11)):
        history = TimedCluster(nodes, maps=8192, task_s=lambda *_: 5.0).run()
        print(f"| {nodes:,} | {history.status.elapsed_s:,.0f} s |")


if __name__ == "__main__":
    main()
