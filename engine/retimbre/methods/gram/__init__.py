"""Gram matching on spectrograms, which needs no trained model."""
