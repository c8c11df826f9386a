"""Learning a style by textual inversion."""
