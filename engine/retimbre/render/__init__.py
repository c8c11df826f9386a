"""The path that every method shares, from a decoded clip to a finished one."""
