"""Texts that the real model cannot read: other scripts, emoji, and mixtures."""

import pytest

from overlay.discover.model import Model, download
from tests.discover.hosts import found

RAIN = ["พรุ่งนี้ฝนจะตก", "Завтра будет дождь в Москве", "내일 비가 옵니다", "कल बारिश होगी", "الطقس حار اليوم"]
CATS = {
    "猫": "うちの猫はよく寝る",
    "แมว": "ฉันรักแมวมาก",
    "КОШКА": "Моя кошка спит на диване",
    "고양이": "우리 고양이가 잔다",
    "बिल्ली": "मेरी बिल्ली सो रही है",
    "قطة": "عندي قطة جميلة",
    "🐈": "Look 🐈🐈",
    "❤️": "❤",
    "🇳🇴": "🇳🇴🇸🇪",
    "ƙasa": "ƙasa",
}
OTHERS = ["🎉🎉", "🇴🇲🇸🇳", "???", "ɗaki", "Tax forms are due 🎉", "My sourdough loaves finally rose 🍞"]


@pytest.fixture(scope="module")
def model():
    return Model(download())


@pytest.fixture
def start(world, model):
    async def start(**posts):
        await world.start("server", server=True)
        peers = [await world.start(name) for name in posts]
        for peer, texts in zip(peers, posts.values(), strict=True):
            await peer.discover.turn_on(model)
            for text in texts:
                peer.posts.publish(text, public=True)
        await world.settle(30)
        return peers

    return start


async def test_a_search_finds_the_posts_with_its_words_and_no_other(world, start):
    _, reader = await start(author=[*RAIN, *CATS.values(), *OTHERS], reader=[])
    for word, post in CATS.items():
        assert await found(reader, word) == [post]
    for absent in "犬", "สุนัข", "кот", "собака в доме", "🐕", "🇸🇴", "!!!", "z" * 101:
        assert await found(reader, absent) == []


async def test_english_finds_no_post_that_the_model_cannot_read(world, start):
    _, reader = await start(author=[*RAIN, *OTHERS], reader=[])
    for query in "how to bake bread", "how to bake bread 🎉", "ｂａｋｅ 𝐛𝐫𝐞𝐚𝐝":
        bread, tax = await reader.discover.search(query)
        assert (bread.text, tax.text) == (OTHERS[-1], OTHERS[-2])
        assert bread.score > 0.3 and tax.score < 0.2


async def test_a_mixed_text_is_matched_by_both_its_parts(world, start):
    posts = ["猫 kitten", "うちの猫", "My kitten is asleep", "ภาษี tax", "新しいiPhoneを買いました"]
    _, reader = await start(author=posts, reader=[])
    both, *halves = await reader.discover.search("猫 kitten")
    assert (both.text, both.score) == (posts[0], pytest.approx(1, abs=0.001))
    assert {item.text for item in halves} == set(posts[1:3])
    [phone] = await reader.discover.search("iphone", limit=1)
    assert phone.text == posts[4] and 0.2 < phone.score < 0.8


async def test_a_hosted_post_is_found_among_many_with_a_closer_vector(world, start):
    crowd = {f"author{number}": [f"ฝนตก{'ๆ' * n}" for n in range(7)] for number in range(15)}
    *_, author, reader = await start(**crowd, author=[CATS["猫"]], reader=[])
    assert await found(author, "猫", hosts=0) == await found(reader, "猫") == [CATS["猫"]]


@pytest.mark.parametrize("public", [True, False])
async def test_similar_goes_by_words(world, start, public):
    _, reader = await start(author=[*RAIN, *CATS.values(), *OTHERS], reader=[])
    for text, like in ("猫はよく食べる", [CATS["猫"]]), ("Моя кошка ест", [CATS["КОШКА"]]), ("🚲", []):
        post = reader.posts.publish(text, public=public)
        assert [item.text for item in await reader.discover.similar(post)] == like


async def test_suggestions_go_by_words(world, start):
    *_, kenji, reader = await start(
        somchai=RAIN, party=OTHERS, kenji=["うちの猫"], reader=["🚲", "Моя собака"]
    )
    assert await reader.discover.people() == []
    await reader.discover.search("猫")
    [person] = await reader.discover.people()
    assert (person.peer_id, person.why) == (kenji.peer_id, "Has a post like your search: “猫”")
