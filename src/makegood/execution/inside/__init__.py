"""Scripts that run inside the sandbox, where the rest of makegood cannot be imported.

They use only the standard library and the libraries that the sandbox offers, and import each other relatively.
"""
