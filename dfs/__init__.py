"""The distributed file system: its client, its command and what both daemons share."""
