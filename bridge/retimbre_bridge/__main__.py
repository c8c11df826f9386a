"""`python -m retimbre_bridge` is the `retimbre` command."""

from retimbre_bridge.cli import main

main()
