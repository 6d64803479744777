"""`overlay-testnet items-bench`: item recommendations beside the `implicit` library."""
