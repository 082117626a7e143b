"""What the NameNode stores: the namespace and its blocks, in SQLite."""
