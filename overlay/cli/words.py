"""Commands whose arguments are people's own words."""

import re

import click

_OPTION = re.compile(r"(--?[A-Za-z][\w-]*)(=.*)?", re.DOTALL)


class WordsCommand(click.Command):
    """Takes "-5 degrees" or "- milk" as text. A mistyped option is still refused, and never posted."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for each in self.get_params(ctx) for name in each.opts if name.startswith("-")]
        unescaped = args[: args.index("--")] if "--" in args else args
        options = [found[1] for found in map(_OPTION.fullmatch, unescaped) if found]
        unknown = [option for option in options if option not in known]
        ctx.ignore_unknown_options = not unknown
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption:
            from difflib import get_close_matches

            close = get_close_matches(unknown[0], known, n=1, cutoff=0.75)
            remedy = f"Did you mean '{close[0]}'?" if close else "If it is text, put -- before it."
            ctx.fail(f"No such option '{unknown[0]}'. {remedy}")
        if extra and not ctx.resilient_parsing:
            ctx.fail(f"'{' '.join(extra)}' is left over. Put quotes around a text or name with spaces.")
        return extra
