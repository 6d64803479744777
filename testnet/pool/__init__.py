"""Pools on real peers, and simulated rounds for their accuracy and cost."""
