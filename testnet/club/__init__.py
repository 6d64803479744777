"""A club moves into a circle, on real peers."""
