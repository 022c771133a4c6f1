"""The end-to-end benchmark; docs/benchmark.md gives its options and method."""
