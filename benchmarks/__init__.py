"""minidoop beside real Hadoop, Spark and madoop. docs/performance.md has the method."""
