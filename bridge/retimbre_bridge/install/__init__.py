"""Putting the Live device and the Reaper actions in place, and taking them away."""
