"""Spreads a run over machines: a driver shares out jobs and workers do them, connected only by PostgreSQL."""
