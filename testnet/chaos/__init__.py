"""Peers in processes of their own, killed on a schedule, and a check of all that they acknowledged."""
