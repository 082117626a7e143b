"""What a DataNode says next to the NameNode: a page of its block report, or its latest changes."""

from collections import deque

from datanode.ledger import Ledger
from dfs.heartbeat import PAGE_REPLICAS, Heartbeat, Orders, ReportPage


class Dialogue:
    """One session's heartbeats. One that gets no reply is simply followed by the next."""

    def __init__(self, node: str, session: str, ledger: Ledger) -> None:
        self.session = session
        self.report_due = False
        self.has_more = True  # so the next heartbeat should not wait
        self._node, self._ledger = node, ledger
        ledger.start_session(session)  # first, so that no older order undoes what is reported
        self._report: deque[ReportPage] = deque(ledger.report())

    def next_heartbeat(self, free_bytes: int) -> Heartbeat:
        page = self._report[0] if self._report else None
        changes = [] if page else self._ledger.changes()
        used_bytes = self._ledger.used_bytes
        return Heartbeat(self._node, self.session, used_bytes, free_bytes, changes, page)

    def hear(self, beat: Heartbeat, orders: Orders) -> None:
        if beat.report:
            self._report.popleft()
        self._ledger.acknowledge(orders.applied)
        if not self._report and (orders.needs_report or self.report_due):
            self._report, self.report_due = deque(self._ledger.report()), False
        self.has_more = bool(self._report) or len(beat.changes) == PAGE_REPLICAS
