"""Each benchmark runs at a small size, and measures what it says. No time is asserted."""

import json
from collections import Counter

from click.testing import CliRunner

from testnet.bench import command, day, million, traffic
from testnet.bench.large_home import Rewindable, add_circle, fill
from testnet.bench.newcomer import make_texts, our_rate
from testnet.bench.prose import TEXT_BYTES
from testnet.bench.traffic import Meter, idle_sync_bytes, reply_costs
from testnet.network import open_testnet


def test_texts_have_one_length_and_words_both_common_and_rare():
    texts = make_texts(500)
    assert {len(text.encode()) for text in texts} == {TEXT_BYTES}
    counts = Counter(word for text in texts for word in set(text.rstrip(".").split()))
    assert counts.most_common(1)[0][1] > 400
    assert sum(count == 1 for count in counts.values()) > 2000


async def test_a_newcomer_gets_a_history_of_many_pages():
    assert await our_rate(make_texts(7000), authors=4) > 0  # it raises unless every post came


async def test_the_meter_counts_at_least_what_passes_the_gate():
    async with open_testnet(servers=1) as net:
        meter, passages = Meter(net), []
        peer = await net.start("writer", transport=meter.transport)

        async def post():
            peer.delivery.gate.taps.append(passages.append)
            peer.posts.publish("x" * 5000, public=True)

        sent, received = await meter.during(post)
    assert sent > sum(passage.size for passage in passages if passage.outbound) > 5000
    assert 0 < received < 5000


async def test_a_reply_in_a_full_circle_is_one_small_upload():
    usual, after_removal = await reply_costs(200)
    assert 2 * TEXT_BYTES < usual < 10_000
    assert 2 * 198 * 80 < after_removal < 100_000  # each server gets the new key for every reader


async def test_a_sync_that_finds_nothing_is_short():
    figures = await idle_sync_bytes(members=10, records=600)
    assert 0 < figures["idle_sync_bytes"] < 2000


async def test_homes_of_two_sizes_give_full_pages_and_are_kept(tmp_path):
    figures = await million.reading_costs(tmp_path, (1000, 1500), starts=1)
    assert {"first_page_million_vs_thousand", "find_rare_after_start_million_vs_thousand"} <= figures.keys()
    assert sorted(home.name for home in tmp_path.iterdir()) == ["1000-records", "1500-records"]


async def test_a_filled_home_holds_what_was_asked_for():
    async with open_testnet(servers=0) as net:
        clock = Rewindable(1_800_000_000)
        peer = await net.start("old", clock=clock)
        friends = await fill(peer, clock, friends=3, posts=4, reactions=8, shelved=5)
        _, thread = await add_circle(peer, "Club", members=4, posts=6, replies=30)
        assert [peer.archive.count(friend) for friend in friends] == [5, 5, 5]
        assert sum(len(peer.ratings.of(post.id)) for post in peer.archive.newest(author=peer.peer_id)) == 8
        assert len(peer.timeline.page(circle="Club").items) == 7
        assert len((await peer.reading.thread(thread)).replies) == 30


def test_figures_by_size_are_nested_in_json_and_flat_in_text(monkeypatch):
    monkeypatch.setattr(traffic, "upload_bytes", lambda: {"bytes": {"10": 1.0, "200": 2.0}})
    as_json, as_text = (
        CliRunner().invoke(command.bench, ["--only", "upload", *more]).stdout for more in (["--json"], [])
    )
    assert json.loads(as_json) == {"bytes": {"10": 1, "200": 2}}
    assert as_text.split() == ["bytes/10", "1.00", "bytes/200", "2.00"]


async def test_a_small_circles_day_delivers_everything(monkeypatch, autojump_clock):
    monkeypatch.setattr(day, "_STRETCHES", [(7, 8)])
    monkeypatch.setattr(day, "_VISIT_MINUTES", 1)
    figures = await day.day_costs(members=3, posts=3, replies=2, likes=2)
    assert [figures[f"day_{what}"] for what in ("posts_held_by_all", "replies_held_by_all")] == [3, 2]
    assert figures["day_likes_delivered"] == 2
    assert figures["day_kb_per_member_median"] > 10
    assert 0 < figures["day_server_cpu_seconds"] < figures["day_everyones_cpu_seconds"]
