"""The dashboard and `/metrics`. Both only read.

Pages are rendered here, in full, and a small script fetches them again to keep them live.
"""

from namenode.dashboard.routes import add_dashboard

__all__ = ["add_dashboard"]
