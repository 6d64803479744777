"""A black-box tester for any peer that claims to follow docs/protocol.md."""
