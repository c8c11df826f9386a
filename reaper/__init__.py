"""The Reaper actions."""
