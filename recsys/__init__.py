"""Recommenders as pure functions: arrays in, arrays out."""
