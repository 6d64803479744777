"""Circles that we organise, above all the main one."""

from testnet.bench.actions.scene import Action, Scene, asking

_CIRCLE, _FRESH = {"circle": "{circle}"}, {"circle": "{fresh}"}
_MEMBER = _CIRCLE | {"who": "{member}"}
_CREATE = asking("POST /circles", {"name": "{fresh}"})


def _another_member(scene: Scene) -> str:
    return str(scene.ask("GET /circles/members?circle={circle}")[-1]["peer_id"])


def _short_post(scene: Scene) -> str:
    """Another's, in the main circle."""
    items = scene.ask("GET /find?words={word}&circle={circle}&limit=5")
    return str(next(each["id"] for each in items if each["id"] != scene.thread))


def _deleted(scene: Scene) -> str:
    return str(scene.ask(f"DELETE /posts/{_short_post(scene)}")["id"])


_UNDELETE = asking("POST /circles/undelete", _CIRCLE | {"id": "{it}"})

ACTIONS = {
    "circles": Action(lambda p, s: p.circles.all(), "GET /circles", command="circle list"),
    "past circles": Action(lambda p, s: p.circles.past(), "GET /circles/past", command="circle list --past"),
    "members": Action(
        lambda p, s: p.circles.members(s.circle), "GET /circles/members?circle={circle}",
        command="circle members {circle}",
    ),
    "pins": Action(lambda p, s: p.reading.pins(s.circle), "GET /circles/pins?circle={circle}"),
    "notify": Action(
        lambda p, s: p.circles.notify(s.circle, "mentions"), "POST /circles/notify",
        _CIRCLE | {"level": "mentions"}, "circle notify {circle} mentions",
    ),
    "read a circle": Action(
        lambda p, s: p.circles.mark_read(s.circle), "POST /circles/read", _CIRCLE, "circle read {circle}",
    ),
    "invite to a circle": Action(
        lambda p, s: p.circles.invite(s.circle), "POST /circles/invite", _CIRCLE, "circle invite {circle}",
    ),
    "revoke invites": Action(
        lambda p, s: p.circles.revoke(s.circle), "POST /circles/revoke", _CIRCLE, "circle revoke {circle}",
    ),
    "promote": Action(
        lambda p, s: p.circles.promote(s.circle, s.member), "POST /circles/promote", _MEMBER,
        "circle promote {circle} {member}", after=asking("POST /circles/demote", _MEMBER),
    ),
    "demote": Action(
        lambda p, s: p.circles.demote(s.circle, s.member), "POST /circles/demote", _MEMBER,
        "circle demote {circle} {member}", before=asking("POST /circles/promote", _MEMBER),
    ),
    "delete as organiser": Action(
        lambda p, s: p.posts.delete(s.it), "DELETE /posts/{it}", command="delete {it}", before=_short_post,
        after=_UNDELETE,
    ),
    "deleted": Action(
        lambda p, s: p.moderation.deleted(s.circle), "GET /circles/deleted?circle={circle}",
        command="circle deleted {circle}",
    ),
    "undelete": Action(
        lambda p, s: p.moderation.undelete(s.circle, s.it), "POST /circles/undelete",
        _CIRCLE | {"id": "{it}"}, "circle undelete {circle} {it}", before=_deleted,
    ),
    "rename a circle": Action(
        lambda p, s: p.moderation.rename(s.circle, s.fresh), "POST /circles/rename",
        _CIRCLE | {"name": "{fresh}"}, "circle rename {circle} {fresh}",
        after=asking("POST /circles/rename", _FRESH | {"name": "{circle}"}),
    ),
    "limit posting": Action(
        lambda p, s: p.moderation.limit(s.circle, posting="organisers"), "POST /circles/limit",
        _CIRCLE | {"posting": "organisers"}, "circle limit {circle} --posting organisers",
        after=asking("POST /circles/limit", _CIRCLE | {"posting": "members"}),
    ),
    "lift a limit": Action(
        lambda p, s: p.moderation.limit(s.circle, posting="members"), "POST /circles/limit",
        _CIRCLE | {"posting": "members"}, "circle limit {circle} --posting members",
        before=asking("POST /circles/limit", _CIRCLE | {"posting": "organisers"}),
    ),
    "remove a member": Action(
        lambda p, s: p.circles.remove(s.circle, s.it), "POST /circles/remove", _CIRCLE | {"who": "{it}"},
        "circle remove {circle} {it}", before=_another_member,
    ),
    "new circle": Action(
        lambda p, s: p.circles.create(s.fresh), "POST /circles", {"name": "{fresh}"}, "circle create {fresh}",
    ),
    "close a circle": Action(
        lambda p, s: p.circles.close(s.fresh), "POST /circles/close", _FRESH, "circle close {fresh}",
        before=_CREATE,
    ),
}  # fmt: skip
