"""Sweeps: Optuna chooses candidates, and workers train each one once for every seed."""
