"""Where an address in a text ends."""

import pytest

A = "https://birds.example.net"
CASES = {
    f"{A}’s owner": [A],
    f"{A}'s owner": [A],
    f'«{A}/owl», “{A}/wren.” and "{A}/jay","{A}/tit"': [f"{A}/{n}" for n in ("owl", "wren", "jay", "tit")],
    f"詳細は{A}/owl、それと「{A}/jay」。": [f"{A}/owl", f"{A}/jay"],
    f"{A}を見て {A}:8080에서 {A}ครับ {A}とexample.com": [A, f"{A}:8080", A, A],
    f"(or {A}/Kite_(toy)), [{A}/b] <{A}/c> `{A}/d` **{A}/e**": [f"{A}/{n}" for n in ["Kite_(toy)", *"bcde"]],
    f"[a name]({A}/a) {A}/b: {A}/c?! {A}/d…": [f"{A}/{n}" for n in "abcd"],
    f"🦉{A}🦉 {A}/a❤️ {A}|b": [A, f"{A}/a", A],
    f"{A}/می\u200cروم {A}/wiki/猫 {A}/Hale–Bopp": [f"{A}/می\u200cروم", f"{A}/wiki/猫", f"{A}/Hale–Bopp"],
    f"{A}/a?b=1&c=%20,d+e#f_": [f"{A}/a?b=1&c=%20,d+e#f_"],
    "HTTPS://Example.net/A Http://example.net": ["https://Example.net/A", "http://example.net"],
    "https://www.bücher.example/a https://my_blog.example.net http://[::1]:80/a": [
        "https://www.bücher.example/a",
        "https://my_blog.example.net",
        "http://[::1]:80/a",
    ],
    f"{A}\u202egro.live {A}\u200b.evil.example {A}/a\u2066b": [A, A, f"{A}/a"],
    f"{A}@evil.example https://name:word@evil.example {A}/@name": [f"{A}/@name"],
    "javascript:alert(1) ftp://example.net //example.net example.net a@example.net https://": [],
}


@pytest.mark.parametrize(("text", "expected"), CASES.items(), ids=range(len(CASES)))
async def test_a_post_a_reply_and_a_comment_have_their_links(world, text, expected):
    alice, bob = await world.star("alice", "bob")
    post = alice.posts.publish(text)
    await world.settle()
    bob.replies.add(post, text)
    bob.reactions.add(post, "comment", text)
    await world.settle()
    item = await bob.reading.thread(post)
    for said in item, *item.replies, *item.my_reactions:
        assert [link.url for link in said.links] == expected
        assert [text[link.start : link.end].lower() for link in said.links] == [*map(str.lower, expected)]


async def test_only_the_first_hundred_addresses_are_links(world):
    alice = await world.start("alice")
    addresses = [f"{A}/{number}" for number in range(150)]
    item = await alice.reading.thread(alice.posts.publish(" ".join(addresses)))
    assert [link.url for link in item.links] == addresses[:100]
