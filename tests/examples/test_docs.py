"""What the README and docs/ name exists: each link, command, option, route and source file."""

import re
import shlex
from functools import cache
from pathlib import Path

import click
from markdown_it import MarkdownIt

from overlay.cli.program import program as peer
from overlay.conformance.cli import command as conformance
from overlay.web.api import build_api
from recsys.cli import program as recsys
from testnet.cli import program as testnet

ROOT = Path(__file__).resolve().parents[2]
PAGES = (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
PROGRAMS = {
    "overlay-peer": peer,
    "overlay-recsys": recsys,
    "overlay-testnet": testnet,
    "overlay-conformance": conformance,
}


@cache
def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def tokens(*types):
    for page in PAGES:
        for block in parse(page):
            yield from ((page, each) for each in (block, *(block.children or ())) if each.type in types)


def in_code(pattern):
    """Each match in a code span or a line of a code block, with the name of its page."""
    found = [
        (page.name, match)
        for page, token in tokens("code_inline", "fence")
        for line in token.content.replace("\\\n", " ").splitlines()
        for match in re.findall(pattern, line)
    ]
    assert found
    return found


def anchors(page):
    blocks = parse(page)
    titles = (blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page, token in tokens("link_open", "image"):
        link = token.attrGet("href") or token.attrGet("src")
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []


def unknown_words(command, words):
    """The options and subcommands that `command` lacks. Words in capitals stand for the reader's own."""
    words = iter(words)
    for word in words:
        options = {name: each for each in command.params for name in (*each.opts, *each.secondary_opts)}
        if word.startswith("--") and word != "--help":
            if word not in options:
                yield word
            elif not options[word].is_flag:
                value = next(words, "")
                kind = options[word].type
                if isinstance(kind, click.Choice) and value.islower() and value not in kind.choices:
                    yield value
        elif isinstance(command, click.Group) and re.fullmatch(r"[a-z][a-z-]*", word):
            command = command.get_command(None, word)
            if command is None:
                yield word
                return


def test_every_command_and_option_exists():
    lines = in_code(rf"(?:^|[ /(])({'|'.join(PROGRAMS)}) ((?:\"[^\"]*\"|[^\"'#|>)])*)")
    unknown = [
        (page, name, word)
        for page, (name, rest) in lines
        for word in unknown_words(PROGRAMS[name], shlex.split(rest))
    ]
    assert unknown == []


def test_the_reference_names_every_command_and_option_of_the_peer():
    reference = " ".join(code for page, code in in_code(r".+") if page == "commands.md")
    names = {*peer.list_commands(None), *(name for option in peer.params for name in option.opts)}
    assert names - set(re.findall(r"[\w-]+", reference)) == set()


def test_every_route_exists():
    def shape(path):
        return re.sub(r"\{\w+(:\w+)?\}|\b[A-Z]+\b", "*", path.removeprefix("/api"))

    paths = build_api().openapi()["paths"]
    routes = {(method.upper(), shape(path)) for path, methods in paths.items() for method in methods}
    named = in_code(r"^(GET|POST|PUT|PATCH|DELETE) (/[\w/-]+)")
    assert [(page, path) for page, (method, path) in named if (method, shape(path)) not in routes] == []


def test_every_source_file_and_module_exists():
    folders = ("overlay", "recsys", "testnet", "tests", "docs", ".ci")
    files = [
        f"/{file.relative_to(ROOT).as_posix()}"
        for folder in folders
        for file in (ROOT / folder).rglob("*")
        if not {"node_modules", "__pycache__"} & set(file.parts)
    ]
    named = in_code(
        r"^(?:pytest (?:-s )?)?((?:[a-z_]+/)*[a-z_0-9]+\.py|(?:tests|testnet|overlay|recsys)/[a-z_/]+)$"
    )
    missing = [(page, name) for page, name in named if not any(file.endswith(f"/{name}") for file in files)]
    for page, module in in_code(r"python -m ([\w.]+)"):
        if not {f"/{module.replace('.', '/')}{end}" for end in (".py", "/__main__.py")} & set(files):
            missing.append((page, module))
    assert missing == []
