"""The gate's table: for each message, who may send it and who may receive it."""

from overlay.wire.rules import circles, core, discover, pools
from overlay.wire.rules.rule import ANYONE, Role, Rule

__all__ = ["ANYONE", "TABLE", "Role", "Rule"]

TABLE: dict[str, Rule] = {
    rule.kind: rule for rules in (core.RULES, circles.RULES, discover.RULES, pools.RULES) for rule in rules
}
