"""The tools that several roles share. Each role's `submit_…` tool is in that role's module."""
