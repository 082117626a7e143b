"""minidoop beside real Hadoop, Spark and madoop: `make bench`. docs/performance.md has the method."""
