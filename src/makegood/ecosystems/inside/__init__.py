"""Scripts that run inside the sandbox, where the rest of makegood cannot be imported."""
