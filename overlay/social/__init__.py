"""People, friendships, posts and reactions."""
