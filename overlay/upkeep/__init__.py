"""Looking after a peer: backups, leaving, health, metrics and starting with the machine."""
