"""Shows a policy, in a window or in a video."""
