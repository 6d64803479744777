"""Measuring rankers on a log of reactions: a simulation that calls the peer's own functions."""
