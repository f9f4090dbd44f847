"""Rounds (measured runs of a fixed brief), their log, and the recordings that replay them."""
