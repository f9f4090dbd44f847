"""The roles that models play. core/job_kinds.py says which job each does."""
