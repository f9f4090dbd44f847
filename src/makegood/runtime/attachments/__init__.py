"""Finds, reads and stores the files that belong to a brief."""
