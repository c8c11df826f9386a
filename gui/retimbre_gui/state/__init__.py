"""The window's state. Nothing here draws."""
