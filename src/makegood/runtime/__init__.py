"""Carries out what `core` decides. Reading a run must not import the driver, which is slow to load."""
