"""The compiled loop, and all that makes a run of it survive."""
