"""Strict stand-ins for Max, Live and Reaper. The shipped scripts run in real interpreters, and call into these."""
