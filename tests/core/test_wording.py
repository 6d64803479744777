"""The cache of the words by which posts are ranked."""

from recsys.p2pcf import words


async def test_it_outlasts_a_restart_follows_an_edit_and_goes_with_its_post(world, monkeypatch):
    alice = await world.start("alice")
    post = alice.posts.publish("Tomatoes in the garden")
    alice.candidate_sets.wording.codes([post])
    alice.posts.edit(post, "Rehearsal on Tuesday")
    expected = words.encode(["Rehearsal on Tuesday"]).tolist()
    assert alice.candidate_sets.wording.codes([post]).tolist() == expected
    await world.stop(alice)

    monkeypatch.delattr(words, "encode")
    alice = await world.start("alice")
    assert alice.candidate_sets.wording.codes([post]).tolist() == expected
    alice.posts.delete(post)
    assert alice.context.db.rows("SELECT * FROM wordings") == []
