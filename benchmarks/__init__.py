"""Speed, memory and quality measurements; see docs/benchmarks.md."""
