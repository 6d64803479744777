"""A long run with churn, circles and files, to show that nothing leaks."""
