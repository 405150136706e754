"""Off-policy learning as pure functions. Knows nothing of robots.

An algorithm is a module named after it, with `init`, `act` and `update`: see `core.Algorithm`.
"""
