"""The one environment: commands, pushes, observations and reward terms."""
