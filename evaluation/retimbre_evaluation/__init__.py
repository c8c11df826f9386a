"""Scoring stylized clips beside two controls."""
