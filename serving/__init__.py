"""Serving a published model, and calling it."""
