"""Reading: the timeline, threads, search and notifications."""

from overlay.peer import Peer
from testnet.bench.actions.scene import Action, Scene, asking


def _page(scene: Scene) -> list[str]:
    return [each["id"] for each in scene.ask("GET /timeline")["items"]]


def _less(scene: Scene) -> str:
    return str(scene.ask("POST /posts/{theirs}/less")["choice"]["id"])


async def _first_event(peer: Peer, scene: Scene) -> None:
    with peer.events(after=0) as events:
        await anext(aiter(events))


_LATEST = asking("GET /notifications")
_WORDS = {"words": "{fresh}"}

ACTIONS = {
    "status": Action(
        lambda p, s: (p.history.waiting(), p.notes.waiting(), p.notifications.unread(), p.messages.unread()),
        "GET /status", command="status",
    ),
    "first page": Action(lambda p, s: p.timeline.page(), "GET /timeline"),
    "newest first": Action(lambda p, s: p.timeline.page(order="newest"), "GET /timeline?order=newest"),
    "circle's page": Action(lambda p, s: p.timeline.page(circle=s.circle), "GET /timeline?circle={circle}"),
    "visit": Action(lambda p, s: p.notes.visit(), "POST /visit"),
    "refresh": Action(lambda p, s: p.timeline.refresh(), "POST /timeline/refresh"),
    "timeline": Action(lambda p, s: p.timeline.fetch(), "POST /timeline/fetch", command="timeline"),
    "circle's timeline": Action(
        lambda p, s: p.timeline.fetch(circle=s.circle), "POST /timeline/fetch?circle={circle}",
        command="timeline --circle {circle}",
    ),
    "mark seen": Action(
        lambda p, s: p.timeline.mark_seen(s.it), "POST /timeline/seen", lambda s: {"posts": s.it},
        before=_page,
    ),
    "a page again": Action(
        lambda p, s: [*map(p.archive.get, s.it)], "POST /timeline/held",
        lambda s: {"posts": [{"id": each} for each in s.it]}, before=_page,
    ),
    "find": Action(lambda p, s: p.reading.find(s.word), "GET /find?words={word}", command="find {word}"),
    "find a prefix": Action(
        lambda p, s: p.reading.find(f"{s.word}*"), "GET /find?words={word}*", command="find {word}*",
    ),
    "own posts": Action(lambda p, s: p.reading.posts_by(), "GET /posts", command="posts"),
    "a friend's posts": Action(
        lambda p, s: p.reading.posts_by(s.friend), "GET /posts?who={friend}", command="posts {friend}",
    ),
    "show": Action(lambda p, s: p.reading.thread(s.own), "GET /posts/{own}", command="show {own}"),
    "show a long thread": Action(
        lambda p, s: p.reading.thread(s.thread), "GET /posts/{thread}", command="show {thread}",
    ),
    "a long thread's end": Action(
        lambda p, s: p.reading.thread(s.thread, first=-50), "GET /posts/{thread}?first=-50",
    ),
    "reactions": Action(
        lambda p, s: p.ratings.of(s.own), "GET /posts/{own}/reactions", command="reactions {own}",
    ),
    "notifications": Action(
        lambda p, s: p.notifications.latest(), "GET /notifications", command="notifications",
    ),
    "read notifications": Action(
        lambda p, s: p.notifications.mark_read(s.it[0]["id"]), "POST /notifications/read?up_to={it[0][id]}",
        before=_LATEST,
    ),
    "whom to mention": Action(
        lambda p, s: p.reading.mentionable("m", circle=s.circle), "GET /mentions?prefix=m&circle={circle}",
    ),
    "less": Action(
        lambda p, s: p.timeline.show_less(s.theirs), "POST /posts/{theirs}/less", command="less {theirs}",
    ),
    "list less": Action(lambda p, s: p.timeline.less.all(), "GET /less", command="less"),
    "undo less": Action(
        lambda p, s: p.timeline.less.undo(s.it), "DELETE /less/{it}", command="less --undo {it}",
        before=_less,
    ),
    "dismiss": Action(
        lambda p, s: p.timeline.dismiss(s.theirs), "POST /posts/{theirs}/dismiss", command="dismiss {theirs}",
    ),
    "muted words": Action(lambda p, s: p.muted_words.all(), "GET /muted-words", command="mute-words"),
    "mute words": Action(
        lambda p, s: p.muted_words.add(s.fresh), "POST /muted-words", _WORDS, "mute-words {fresh}",
    ),
    "unmute words": Action(
        lambda p, s: p.muted_words.remove(s.fresh), "DELETE /muted-words?words={fresh}",
        command="unmute-words {fresh}", before=asking("POST /muted-words", _WORDS),
    ),
    "first page after a change": Action(
        lambda p, s: p.timeline.page(), "GET /timeline", before=asking("POST /muted-words", _WORDS),
    ),
    "first event": Action(_first_event, "GET /events?after=0"),
}  # fmt: skip
