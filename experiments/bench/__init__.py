"""The benchmark. docs/speed.md has its method."""
