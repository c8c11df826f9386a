"""How each factory style's example is made. `build_factory_presets.py` writes them to `presets/`."""
