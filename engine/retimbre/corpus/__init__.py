"""A style's examples, cut up and described so that the synth can play them."""
