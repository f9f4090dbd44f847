"""Scripts that run Python's tests in the sandbox. See execution/inside for the rules that they keep."""
