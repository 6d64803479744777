"""Asking, answering and merging."""
