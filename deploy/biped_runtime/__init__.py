"""Runs a trained policy with NumPy alone, on Python 3.6 and newer."""

from biped_runtime.policy import Policy
from biped_runtime.policy_file import PolicyError

__all__ = ["Policy", "PolicyError"]
