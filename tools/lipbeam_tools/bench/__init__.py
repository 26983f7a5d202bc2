"""Benchmarks beside other people's software. They need the `bench` extra."""
