"""Messages, order and muted words, through the commands."""

from tests.cli.conftest import ask, site  # noqa: F401
from tests.web.samples import photo


def test_a_conversation(site, ask, tmp_path):  # noqa: F811
    alice, bob = (each.peer for each in site.club("alice", "bob"))
    (score := tmp_path / "score.pdf").write_bytes(b"%PDF" * 1000)
    (picture := tmp_path / "hall.jpg").write_bytes(photo())
    first = ask(alice, "--json", "message", "bob", "-5 outside\x1b[2J")["id"]
    second = ask(alice, "--json", "message", "bob", "--file", score, "--image", picture, "--alt", "Hall")[
        "id"
    ]
    site.until(lambda: bob.messages.unread() == 2)
    assert ask(bob, "--json", "status")["unread_messages"] == 2
    assert "alice · just now · 2 unread\n  | [a picture]" in ask(bob, "messages")
    assert "* alice sent you a message" in ask(bob, "notifications", "--limit", "1")
    assert "* News of a circle" in ask(bob, "notifications")  # it was not shown, so it is still new

    shown = ask(bob, "messages", "alice")
    assert shown.count("* ") == 2 and "\x1b" not in shown and "[file 1: score.pdf, 4 KB]" in shown
    assert [
        (each["id"], each["author"], each["unread"]) for each in ask(bob, "--json", "messages", "alice")
    ] == [(id, alice.peer_id, False) for id in (first, second)]
    assert "There are more than this one" in ask(bob, "messages", "alice", "--limit", "1")
    ask(bob, "file", second[:8], tmp_path / "saved.pdf")
    ask(bob, "picture", second[:8], tmp_path / "saved.webp")
    assert (tmp_path / "saved.pdf").read_bytes() == score.read_bytes()
    assert (tmp_path / "saved.webp").read_bytes()[8:12] == b"WEBP"
    site.until(lambda: alice.messages.get(second).state == "delivered")
    assert ask(alice, "messages", "bob").count("· delivered") == 2

    post = site.do(alice.posts.publish, "Solo on Friday", circle="Choir")
    site.until(lambda: bob.archive.get(post))
    ask(bob, "react", post, "comment", "May I?")
    site.until(lambda: alice.ratings.of(post))
    ask(alice, "message", "bob", "You may", "--about", post[:8])
    assert "  > May I?\n  | You may" in ask(alice, "messages", "bob")

    assert "only your own" in ask(bob, "unsend", first, fails=True)
    ask(alice, "unsend", first)
    site.until(lambda: [each.text for each in bob.messages.of("alice")] == ["", "You may"])
    assert "empty" in ask(alice, "message", "bob", " ", fails=True)
    assert "nobody" in ask(alice, "message", "nobody", "Hello", fails=True)
    site.do(bob.profile.update, name="Bob Berg")
    site.until(lambda: alice.people.label(bob.peer_id) == "Bob Berg")
    assert "Did you mean 'Bob Berg'?" in ask(alice, "message", "bob", "Hello", fails=True)


def test_a_newcomer_is_told_that_their_post_waits(site, ask):  # noqa: F811
    alice, bob = site.start("alice"), site.start("bob").peer
    site.do(alice.peer.circles.create, "Choir")
    invite = site.do(alice.peer.circles.invite, "Choir")
    site.stop(alice)
    site.do(bob.friends.accept, invite)
    assert "once you have been let in" in ask(bob, "post", "Hello", "--circle", "Choir")


def test_order_and_attention(site, ask):  # noqa: F811
    alice, bob, carol = (each.peer for each in site.club("alice", "bob", "carol"))
    ask(carol, "circle", "notify", "Choir", "all")
    post = ask(bob, "--json", "post", "Raffle tickets, @alice", "--circle", "Choir")["id"]
    site.until(lambda: alice.archive.get(post) and carol.archive.get(post))
    assert f"bob mentioned you in {post[:8]}" in ask(alice, "notifications")
    assert f"bob posted {post[:8]}" in ask(carol, "notifications")
    assert "1 unread" in ask(carol, "circle", "list")
    ask(carol, "circle", "read", "Choir")
    assert "unread" not in ask(carol, "circle", "list")

    assert ask(carol, "--json", "mute-words", "raff*") == ask(carol, "--json", "mute-words") == ["raff*"]
    assert ask(carol, "--json", "timeline", "--newest") == []
    assert ask(carol, "unmute-words", "RAFF*") == "No word is muted.\n"
    ask(carol, "reply", post, "Two, please")
    assert ask(carol, "take-back", "bob") == "Took back 1 reply and 0 reactions.\n"

    assert ask(carol, "report", post[:8], "An advert") == "Your report goes to alice.\n"
    site.until(lambda: alice.notifications.latest()[0].kind == "report")
    assert "carol reported" in ask(alice, "notifications")
    ask(alice, "delete", post)
    assert "post by bob · deleted by alice" in ask(alice, "circle", "deleted", "Choir")
    ask(alice, "circle", "undelete", "Choir", post[:8])
    assert "Only alice" in ask(bob, "circle", "rename", "Choir", "Mine", fails=True)
    ask(alice, "circle", "rename", "Choir", "Singers")
    ask(alice, "circle", "limit", "Singers", "--posting", "organisers")
    site.until(lambda: not bob.circles.all()[0].may_post)
    assert "Only organisers can post in Singers" in ask(bob, "post", "Hi", "--circle", "Singers", fails=True)
