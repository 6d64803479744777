"""Opening a home of format 1, and turning what it held into records."""
