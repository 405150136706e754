"""Stand-ins for the chips, the servos and the builder, on which the real drivers run."""
