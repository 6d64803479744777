"""What the benchmarks and the tests both use to drive peers and browsers."""
