"""Who may send and receive the messages of pools."""

from overlay.wire.rules.rule import Rule

RULES: tuple[Rule, ...] = ()
