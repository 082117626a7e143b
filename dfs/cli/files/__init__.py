"""The commands that work on files. Their output is that of `hadoop fs`, which scripts parse."""
