"""Writing: posts, reactions, replies, pictures, files, polls and events."""

import time
from typing import Any

from overlay.social.images import prepare_picture
from overlay.social.questions import Question
from overlay.wire.limits import DAY
from testnet.bench.actions.scene import Action, Scene, asking


def _with_picture(scene: Scene) -> Any:
    return scene.ask(f"GET /posts/{scene.post(pictures=[{'draft': scene.draft()}])}")


def _with_file(scene: Scene) -> str:
    return scene.post(files=[scene.upload()])


def _poll(scene: Scene) -> str:
    return scene.post(poll={"choices": ["Yes", "No"]})


def _event(scene: Scene) -> str:
    return scene.post(poll={"starts": time.time() + DAY})


def _voted(scene: Scene) -> str:
    return str(scene.ask(f"PUT /posts/{_poll(scene)}/vote", {"choices": [1]})["id"])


def _closed(scene: Scene) -> str:
    return str(scene.ask(f"POST /posts/{_voted(scene)}/close")["id"])


_YES, _LIKE = {"text": "Yes"}, {"kind": "like"}

ACTIONS = {
    "post": Action(lambda p, s: p.posts.publish("Hello"), "POST /posts", {"text": "Hello"}, "post Hello"),
    "post in public": Action(
        lambda p, s: p.posts.publish("Hello", public=True), "POST /posts", {"text": "Hello", "public": True},
        "post Hello --public",
    ),
    "post to a circle": Action(
        lambda p, s: p.posts.publish("Hello", circle=s.circle), "POST /posts",
        {"text": "Hello", "circle": "{circle}"}, "post Hello --circle {circle}",
    ),
    "post with a key": Action(
        lambda p, s: (p.posts.publish("Hello", key=s.fresh), p.posts.published_as(s.fresh)), "POST /posts",
        {"text": "Hello", "key": "{fresh}"}, "post Hello --key {fresh}",
    ),
    "edit": Action(
        lambda p, s: p.posts.edit(s.own, s.fresh), "PATCH /posts/{own}", {"text": "{fresh}"},
        "edit {own} {fresh}",
    ),
    "unpin": Action(
        lambda p, s: p.posts.unpin(s.it), "POST /posts/{it}/unpin", command="unpin {it}",
        before=lambda s: s.post(pinned_until=time.time() + DAY),
    ),
    "delete": Action(
        lambda p, s: p.posts.delete(s.it), "DELETE /posts/{it}", command="delete {it}", before=Scene.spare,
    ),
    "react": Action(
        lambda p, s: p.reactions.add(s.theirs), "POST /posts/{theirs}/reactions", _LIKE,
        "react {theirs} like", before=asking("DELETE /posts/{theirs}/reactions"),
    ),
    "unreact": Action(
        lambda p, s: p.reactions.remove(s.theirs), "DELETE /posts/{theirs}/reactions",
        command="unreact {theirs}", before=asking("POST /posts/{theirs}/reactions", _LIKE),
    ),
    "reply": Action(
        lambda p, s: p.replies.add(s.theirs, "Yes"), "POST /posts/{theirs}/replies", _YES,
        "reply {theirs} Yes",
    ),
    "reply in a long thread": Action(
        lambda p, s: p.replies.add(s.thread, "Yes"), "POST /posts/{thread}/replies", _YES,
        "reply {thread} Yes",
    ),
    "unreply in a long thread": Action(
        lambda p, s: p.replies.remove(s.it["id"]), "DELETE /replies/{it[id]}", command="unreply {it[id]}",
        before=asking("POST /posts/{thread}/replies", _YES),
    ),
    "keep what was typed": Action(None, "PUT /unsent", {"place": "{fresh}", "content": "Hello"}),
    "what was typed": Action(None, "GET /unsent"),
    # Pictures and files
    "post a picture": Action(
        lambda p, s: p.posts.publish("Hello", pictures=[prepare_picture(s.photo.read_bytes())]),
        "POST /drafts", lambda s: s.photo.read_bytes(), "post Hello --image {photo}",
        before=lambda s: s.photo,
    ),
    "preview a picture": Action(None, "GET /drafts/{it}", before=Scene.draft),
    "picture": Action(
        lambda p, s: p.reading.picture(s.it["id"], s.it["pictures"][0]["id"]),
        "GET /posts/{it[id]}/pictures/{it[pictures][0][id]}", command="picture {it[id]} {out}",
        before=_with_picture,
    ),
    "storage": Action(lambda p, s: p.pictures.storage(), "GET /storage", command="storage"),
    "limit storage": Action(
        lambda p, s: p.pictures.set_limit(10**9), "PUT /storage", {"limit": 10**9}, "storage --limit 1GB",
    ),
    "upload": Action(
        lambda p, s: p.attachments.add(s.file), "POST /uploads?name=score.pdf", lambda s: s.file.read_bytes(),
        "post Hello --file {file}", before=lambda s: s.file,
    ),
    "an upload's progress": Action(None, "GET /uploads/progress?tag=none"),
    "discard an upload": Action(None, "DELETE /uploads/{it}", before=Scene.upload),
    "files": Action(lambda p, s: p.files.newest(), "GET /files", command="files"),
    "a circle's files": Action(
        lambda p, s: p.files.newest(s.circle), "GET /files?circle={circle}",
        command="files --circle {circle}",
    ),
    "a post's files": Action(lambda p, s: p.files.status(s.it), "GET /posts/{it}/files", before=_with_file),
    "file": Action(
        lambda p, s: p.files.open(s.it).save(s.out), "GET /posts/{it}/files/1", command="file {it} {out}",
        before=_with_file,
    ),
    "link to a file": Action(None, "POST /posts/{it}/files/1/link", before=_with_file),
    "follow a link": Action(
        None, "GET /links/{it}",
        before=lambda s: s.ask(f"POST /posts/{_with_file(s)}/files/1/link")["url"].rpartition("/")[2],
    ),
    # Polls and events
    "make a poll": Action(
        lambda p, s: p.posts.publish("When?", circle=s.circle, poll=Question(["Now", "Later"])),
        "POST /posts", {"text": "When?", "circle": "{circle}", "poll": {"choices": ["Now", "Later"]}},
        "post When? --circle {circle} --choice Now --choice Later",
    ),
    "vote": Action(
        lambda p, s: p.polls.vote(s.it, 1), "PUT /posts/{it}/vote", {"choices": [1]}, "vote {it} 1",
        before=_poll,
    ),
    "unvote": Action(
        lambda p, s: p.polls.vote(s.it), "PUT /posts/{it}/vote", {"choices": []}, "unvote {it}",
        before=_voted,
    ),
    "close": Action(
        lambda p, s: p.polls.close(s.it), "POST /posts/{it}/close", command="close {it}", before=_voted,
    ),
    "reopen": Action(
        lambda p, s: p.polls.reopen(s.it), "POST /posts/{it}/reopen", {}, "reopen {it}", before=_closed,
    ),
    "reschedule": Action(
        lambda p, s: p.posts.reschedule(s.it, place="Hall"), "PATCH /posts/{it}/event", {"place": "Hall"},
        "reschedule {it} --where Hall", before=_event,
    ),
    "calendar": Action(
        lambda p, s: p.polls.calendar(s.it), "GET /posts/{it}/calendar", command="calendar {it} {out}",
        before=_event,
    ),
    "a page of polls": Action(
        lambda p, s: p.timeline.page(order="newest", circle=s.circle),
        "GET /timeline?order=newest&circle={circle}",
    ),
}  # fmt: skip
