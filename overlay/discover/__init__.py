"""Search over public posts, with no index server."""
