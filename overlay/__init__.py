"""A ranked social feed with no server."""
