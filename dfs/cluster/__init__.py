"""Clusters on this machine: `launcher` runs their daemons, and `local` wraps one for tests."""
