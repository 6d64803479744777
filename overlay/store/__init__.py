"""The home folder: a key, and one SQLite file."""
