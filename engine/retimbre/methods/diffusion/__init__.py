"""Stylization by latent diffusion with time-varying inversion (Li et al., 2024)."""
