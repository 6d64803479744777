"""A home in which every feature has been used for five years, and a new one to compare it with."""
