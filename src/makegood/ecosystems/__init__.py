"""Support for each language, package manager and test runner. Other packages find them through registry.py."""
