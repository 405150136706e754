"""Fakes of the chips, the robot and its operator, on which the real drivers run."""
