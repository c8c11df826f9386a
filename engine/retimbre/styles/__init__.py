"""Styles as files, and the library that holds them. Nothing here loads torch."""
