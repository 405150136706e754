"""How one build is wired and mounted, and the dialogue that finds out."""
