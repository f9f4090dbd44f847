"""The message for a system that makegood cannot run on. This module imports nothing, so it loads anywhere."""

USE_WSL = "makegood does not run on Windows itself. Install and run it inside WSL 2, Windows' own Linux."
