"""The resident engine, and the transports that reach it."""
