"""The diffusion models. `catalog` and `download` load no torch."""
