"""Who may send and receive the messages of discover."""

from overlay.wire.rules.rule import Rule

RULES: tuple[Rule, ...] = ()
