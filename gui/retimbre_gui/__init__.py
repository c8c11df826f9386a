"""The window: a client of the resident engine."""
