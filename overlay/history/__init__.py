"""Records, spaces, rosters, keys and one sync. Nothing here knows what a post is."""
