"""How Compact is trained. Run it as `python -m recipe`; docs/compact.md explains it."""
