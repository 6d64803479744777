"""`overlay-testnet discover`: how well Discover finds posts, on real peers or in the simulator."""
