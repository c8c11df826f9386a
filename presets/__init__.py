"""The factory styles. `scripts/build_factory_presets.py` makes them."""
