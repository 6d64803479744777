"""Messages, in the longest conversation."""

from typing import Any

from testnet.bench.actions.scene import Action, Scene


def _sent(scene: Scene, **fields: object) -> Any:
    id = scene.ask("POST /messages", {"who": "{member}", "text": "Hello", **fields})["id"]
    return scene.ask(f"GET /messages/{id}")


def _with_file(scene: Scene) -> Any:
    return _sent(scene, files=[scene.upload()])


ACTIONS = {
    "conversations": Action(
        lambda p, s: p.messages.conversations(), "GET /conversations", command="messages",
    ),
    "look for messages": Action(None, "POST /conversations/refresh"),
    "last 50 messages": Action(
        lambda p, s: p.messages.of(s.member, limit=50), "GET /messages?who={member}&limit=50",
        command="messages {member} --limit 50",
    ),
    "a whole conversation": Action(lambda p, s: p.messages.of(s.member), "GET /messages?who={member}"),
    "read messages": Action(
        lambda p, s: p.messages.mark_read(s.member), "POST /conversations/read", {"who": "{member}"},
    ),
    "what a message answers": Action(None, "GET /conversations/about?who={member}&post={own}"),
    "message": Action(
        lambda p, s: p.messages.send(s.member, "Hello"), "POST /messages",
        {"who": "{member}", "text": "Hello"}, "message {member} Hello",
    ),
    "one message": Action(lambda p, s: p.messages.get(s.it["id"]), "GET /messages/{it[id]}", before=_sent),
    "unsend": Action(
        lambda p, s: p.messages.delete(s.it["id"]), "DELETE /messages/{it[id]}", command="unsend {it[id]}",
        before=_sent,
    ),
    "a message's picture": Action(
        lambda p, s: p.messages.picture(s.it["id"], s.it["pictures"][0]["id"]),
        "GET /messages/{it[id]}/pictures/{it[pictures][0][id]}",
        before=lambda s: _sent(s, pictures=[{"draft": s.draft()}]),
    ),
    "a message's files": Action(None, "GET /messages/{it[id]}/files", before=_with_file),
    "a message's file": Action(
        lambda p, s: p.messages.file(s.it["id"]).read(), "GET /messages/{it[id]}/files/1", before=_with_file,
    ),
    "link to a message's file": Action(None, "POST /messages/{it[id]}/files/1/link", before=_with_file),
}  # fmt: skip
