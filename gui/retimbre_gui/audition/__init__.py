"""Renders that are only for listening, and the threads and processes that make them."""
