"""A style as a multisample: the sampler's notes, recorded over the keyboard, to play live or to export."""
