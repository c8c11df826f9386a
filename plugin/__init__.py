"""The VST3 bundle, which `retimbre install plugin` copies. `scripts/build_plugin.py` makes it from `src/`."""
