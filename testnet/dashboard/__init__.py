"""A page that shows a running testnet from above."""
