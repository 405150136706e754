"""Turns a URDF, xacro or MJCF file into a robot folder."""
