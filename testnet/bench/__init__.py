"""`overlay-testnet bench`: ratios whose two sides are measured in one run."""
