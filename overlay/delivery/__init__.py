"""The only ways in and out of a peer: the gate, live requests, the outbox and mailboxes."""
