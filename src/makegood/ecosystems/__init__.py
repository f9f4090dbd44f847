"""All that makegood knows of languages, package managers and test runners. Other packages ask registry.py."""
