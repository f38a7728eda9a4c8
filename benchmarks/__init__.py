"""Benchmarks against peers in the same run. `scripts/bench [SUITE ...]` runs them."""
