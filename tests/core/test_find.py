"""Finding what one holds, by its words."""

import pytest

from recsys.errors import UserError
from tests.kit.world import stored_bytes

TEXTS = [
    "Café au lait, Straße in Łódź",
    "It’s Bjørn's turn",
    "ΟΔΌΣ Ёлка İstanbul",
    "今日は猫が好きです",
    "ฉันรักแมวมาก",
    "고양이를 좋아해요",
    "مَرْحَبًا שָׁלוֹם",
    "किताब पढ़ो",
    "Tiếng Việt 🎶 ＦＵＬＬ",
    'rehearsal NOT "cancelled" (yet) OR audience: x*',
]


@pytest.mark.parametrize(
    "words, number",
    [
        ("cafe", 0), ("CAFE\u0301 lait", 0), ("strasse lodz", 0), ("it's bjorn", 1),
        ("οδος елка istanbul", 2),
        ("猫", 3), ("猫が好き", 3), ("แมว", 4), ("고양이", 5), ("مرحبا", 6), ("שלום", 6), ("किताब", 7),
        ("tieng viet", 8), ("🎶", 8), ("full", 8), ('NOT "cancelled', 9), ("audience: OR", 9),
        ("rehears*", 9),
        ("caf", None), ("猫好", None), ("cafe turn", None), ("friends", None), ("कतब", None),
    ],
)  # fmt: skip
async def test_words_are_found_in_any_script_without_case_or_accents(world, words, number):
    alice = await world.start("alice")
    for text in TEXTS:
        alice.posts.publish(text)
    assert [item.text for item in alice.reading.find(words)] == ([] if number is None else [TEXTS[number]])


async def test_replies_are_searched_offline_and_nothing_is_sent(world):
    alice, bob, carol = await world.club("alice", "bob", "carol")
    old = alice.posts.publish("an old thread", circle="Choir")
    await world.settle(10)
    own = bob.posts.publish("my own requiem")
    for text in ["the requiem", *"abcdefg"]:
        await world.settle(10)
        carol.replies.add(old, text)
    await world.settle()
    await world.stop(alice, carol)
    sent = []
    bob.delivery.gate.taps.append(sent.append)
    found = bob.reading.find("Requiem")
    assert ([item.id for item in found], found[0].replies[0].text, sent) == ([old, own], "the requiem", [])
    assert [item.id for item in bob.reading.find("requiem", circle="choir")] == [old]
    assert len(bob.reading.find("requiem", limit=1)) == 1
    bob.friends.block("carol")
    assert [item.id for item in bob.reading.find("requiem")] == [own]


@pytest.mark.parametrize("words, cause", [("", "no word"), ("?! ...", "no word"), ("a " * 65, "at most 64")])
async def test_a_search_that_cannot_be_made_says_why(world, words, cause):
    with pytest.raises(UserError, match=cause):
        (await world.start("alice")).reading.find(words)


async def test_a_deleted_word_leaves_a_large_index(world, monkeypatch):
    monkeypatch.setattr("overlay.social.words._MERGE_PAGES", 1)
    alice = await world.start("alice")
    posts = [
        alice.posts.publish(f"qxzword{number}z" + "".join(f" w{number}x{k}" for k in range(40)))
        for number in range(200)
    ]
    alice.posts.delete(alice.posts.publish("zyxwvutsr"))
    alice.posts.delete(alice.posts.publish("jjqqkkvv"))  # while the first rewrite is under way
    await world.settle(1300)
    assert not any(word in stored_bytes(alice) for word in (b"yxwvutsr", b"jqqkkvv"))
    assert [item.id for item in alice.reading.find("qxzword7z")] == [posts[7]]
