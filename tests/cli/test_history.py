"""The commands that read and change history, against real peers."""

import time

from overlay.social.images import prepare_picture
from tests.cli.processes import eventually
from tests.web.samples import long_thread, photo

RECIPE = "application/x.recipe+json"


def pair(site):
    alice, bob = site.start("alice"), site.start("bob")
    site.befriend(alice, bob)
    return alice.peer, bob.peer


def texts(posts):
    return [post["text"] for post in posts]


def test_an_edit_and_an_unpin_keep_the_id_and_reach_readers(site, ask):
    alice, bob = pair(site)
    post = ask(alice, "post", "Friday", "--pin", "3d", "--json")["id"]
    site.until(lambda: bob.archive.get(post))
    ask(bob, "reply", post, "Good")
    assert "edited" not in ask(bob, "show", post)
    assert "No post of yours" in ask(bob, "edit", post, "Never", fails=True)

    assert ask(alice, "edit", post[:8], "-5 degrees on Saturday", "--json") == {"id": post}
    assert ask(alice, "unpin", post[:8], "--json") == {"id": post}
    assert "not pinned" in ask(alice, "unpin", post, fails=True)
    eventually(lambda: not ask(bob, "show", post, "--json")["pinned_until"])
    heading, text, _, reply = ask(bob, "show", post).splitlines()
    assert (heading.endswith(" · edited"), text, reply) == (
        True,
        "  | -5 degrees on Saturday",
        "      | Good",
    )


def test_any_limit_gives_that_many_and_a_partial_list_says_so(site, ask):
    alice, start = site.start("alice").peer, time.time() - 5000

    def write():
        with alice.context.db.transaction():
            for number in range(1100):
                alice.posts.publish(f"note {number}", created=start + number // 3)  # some share a date

    site.do(write)
    newest = [f"note {number}" for number in reversed(range(1100))]
    for command in (["timeline", "--newest"], ["posts"], ["find", "NOTE"]):
        for limit in (1, 501, 10**9):
            assert texts(ask(alice, *command, "--limit", limit, "--json")) == newest[:limit], command
        assert "more than these 20" in ask(alice, *command)
        assert "more than these 1,099" in ask(alice, *command, "--limit", 1099)
        assert "more than" not in ask(alice, *command, "--limit", 1100)


def test_show_gives_a_whole_long_thread_and_find_its_first_reply(site, ask):
    alice = site.start("alice").peer
    post = ask(alice, "post", "Talk", "--json")["id"]
    site.do(long_thread, alice, post, 10_000)
    assert texts(ask(alice, "show", post, "--json")["replies"]) == [f"reply {n + 1}" for n in range(10_000)]
    assert "and 9995 more" in ask(alice, "posts")
    assert "| reply 1\n" in ask(alice, "find", "reply", "1")


def test_a_circle_changes_hands_and_stays_readable_once_left(site, ask):
    alice, bob = (each.peer for each in site.club("alice", "bob"))
    ask(alice, "post", "Répétition vendredi", "--circle", "Choir")
    ask(bob, "post", "Another repetition", "--public")
    eventually(lambda: len(ask(bob, "find", "repetition", "--json")) == 2)
    assert "only organiser" in ask(alice, "circle", "leave", "Choir", fails=True)

    assert ask(alice, "circle", "promote", "choir", "bob", "--json")["peer_id"] == bob.peer_id
    assert "organised by you and bob" in ask(alice, "circle", "list")
    eventually(lambda: ask(bob, "circle", "members", "Choir").count("(organiser)") == 2)
    assert "longer than you" in ask(bob, "circle", "demote", "Choir", "alice", fails=True)
    assert ask(alice, "circle", "demote", "Choir", "alice", "--json")["peer_id"] == alice.peer_id
    eventually(lambda: ask(bob, "circle", "list", "--json")[0]["organisers"] == [bob.peer_id])

    ask(alice, "circle", "leave", "Choir")
    assert ask(alice, "circle", "list", "--json") == []
    assert "--past" in ask(alice, "circle", "list")
    assert ask(alice, "circle", "list", "--past") == "Choir (you left)\n"
    for command in (["timeline", "--newest"], ["find", "REPET*"]):
        assert texts(ask(alice, *command, "--circle", "Choir", "--json")) == ["Répétition vendredi"]
    assert "· circle Choir" in ask(alice, "find", "vendredi")
    assert "still read it" in ask(alice, "post", "Hello?", "--circle", "Choir", fails=True)


def test_a_key_makes_one_post_and_the_command_says_what_it_did(site, ask):
    alice = site.start("alice").peer
    keyed = "--key", "forum/1", "--date", "2024-03-14T19:30Z"
    post = ask(alice, "post", "First", *keyed, "--json")["id"]
    assert ask(alice, "post", "First", *keyed).startswith("Nothing changed")
    assert ask(alice, "post", "Second", *keyed).startswith(f"Edited {post[:8]}")
    ask(alice, "post", "Older", "--date", "1700000000")
    assert [(each["text"], each["created"]) for each in ask(alice, "posts", "--json")] == [
        ("Second", 1710444600),
        ("Older", 1700000000),
    ]
    ask(alice, "delete", post)
    assert ask(alice, "post", "Third", *keyed, "--json") == {"id": post, "readers": 0, "outcome": "deleted"}
    assert texts(ask(alice, "posts", "--json")) == ["Older"]


def test_another_apps_items_and_reactions(site, ask):
    alice, bob = pair(site)
    data = '{"title": "Leek soup"}'
    post = ask(alice, "post", data, "--content-type", RECIPE, "--pin", "1d", "--json")["id"]
    ask(alice, "post", "Plain words")
    eventually(lambda: len(ask(bob, "timeline", "--json")) == 2)
    for command in (["timeline"], ["posts", "alice"], ["show", post], ["find", "leek"], ["notifications"]):
        shown = ask(bob, *command)
        assert (RECIPE in shown, "title" in shown) == (True, False), command
    for command in (["timeline"], ["posts", "alice"]):
        assert texts(ask(bob, *command, "--content-type", RECIPE, "--json")) == [data]
        assert texts(ask(bob, *command, "--content-type", "text/plain", "--json")) == ["Plain words"]

    assert "Did you mean 'like'?" in ask(bob, "react", post, "lik", fails=True)
    for kind in ("cooked", "friend"):  # the second is also a kind of notification
        assert "Only the author" in ask(bob, "react", post, kind)
    eventually(lambda: "bob reacted with 'friend'" in ask(alice, "reactions", post))
    ask(bob, "unreact", post, "friend")
    eventually(lambda: [each["kind"] for each in ask(alice, "reactions", post, "--json")] == ["cooked"])


def test_the_cache_keeps_to_its_limit(site, ask, tmp_path):
    alice, bob = pair(site)
    post = site.do(alice.posts.publish, "Look", pictures=[prepare_picture(photo())])
    site.until(lambda: bob.archive.get(post))
    ask(bob, "picture", post, tmp_path / "a.webp")
    assert "of at most 1.5 GB" in ask(bob, "storage", "--limit", "1.5 gb")
    cached = ask(bob, "storage", "--json")["cached"]
    assert cached > 0
    assert ask(bob, "storage", "--limit", "0", "--json") == {"limit": 0, "cached": 0, "own": 0}
    assert ask(alice, "storage", "--limit", "0", "--json") == {"limit": 0, "cached": 0, "own": cached}


def test_a_restored_peer_says_what_it_waits_for_and_can_go_on_without(site, ask):
    alice, bob = site.club("alice", "bob")
    site.befriend(alice, bob)
    assert "waits for nothing" in ask(alice.peer, "catch-up", "--now")
    site.stop(bob)
    alice = site.restore(alice).peer

    assert "serving nobody" in ask(alice, "status")
    awaited = ask(alice, "catch-up")
    for words in ("blocks and settings", "the circle Choir", "--now", "can read what you write"):
        assert words in awaited
    ask(alice, "post", "Anyone there?", "--circle", "Choir")
    assert "waiting to be sent" in ask(alice, "posts")
    assert not ask(alice, "status", "--json")["caught_up"]

    assert "can read what you write" in ask(alice, "catch-up", "--now")
    assert ask(alice, "catch-up", "--json") == {"caught_up": True, "awaited": []}
    assert "Restored" not in ask(alice, "status")
