"""Teach a cheap biped to walk."""
