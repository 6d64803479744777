"""Who may send and receive the messages of circles."""

from overlay.wire.rules.rule import Rule

RULES: tuple[Rule, ...] = ()
