"""Pools: picks from a shared catalogue, learnt from ratings that never leave their owners unmasked."""
