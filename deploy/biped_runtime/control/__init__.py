"""The fixed-rate loop, and everything that keeps it safe."""
