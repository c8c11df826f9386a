"""Singing voice conversion by CycleBEGAN."""
