"""Typed settings, their presets, and the files and flags that set them. Imports no JAX."""
