"""Circles: one invite and one signed roster make a whole group friends."""
