"""The simulated robot: its model, servos, IMU and physics. Knows nothing of rewards."""
