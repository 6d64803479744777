"""Launch, populate, disturb and time many real peers."""
