"""Runs commands on a checkout. It has their environment, a check's workspace, and the reports that they write."""
