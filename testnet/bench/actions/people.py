"""Friends, the profile, and others' circles. The guest is online, and everyone else is away."""

from overlay.social.images import prepare_avatar
from overlay.wire.identity import Identity
from testnet.bench.actions.scene import Action, Scene, asking

_FRIEND, _IT, _INVITE = {"who": "{friend}"}, {"who": "{it}"}, {"invite": "{it}"}


def _stranger(scene: Scene) -> str:
    return Identity().peer_id


def _liked(scene: Scene) -> None:
    scene.ask("POST /posts/{theirs}/reactions", {"kind": "like"})
    scene.ask("POST /posts/{theirs}/replies", {"text": "Yes"})


def _guests_invite(scene: Scene) -> str:
    return str(scene.run(scene.guest.friends.invite))


def _befriended(scene: Scene) -> str:
    return str(scene.ask("POST /invites/accept", {"invite": _guests_invite(scene)})["peer_id"])


def _unfriend_guest(scene: Scene) -> None:
    scene.ask("POST /people/unfriend", {"who": scene.guest.peer_id})


def _circle_invite(scene: Scene) -> str:
    scene.run(scene.guest.circles.create, scene.fresh)
    scene.run(scene.guest.history.sync)
    return str(scene.run(scene.guest.circles.invite, scene.fresh))


def _joined(scene: Scene) -> str:
    """Gives the guest's post there."""
    invite = _circle_invite(scene)
    post = scene.run(lambda: scene.guest.posts.publish("Hello", circle=scene.fresh))
    scene.ask("POST /invites/accept", {"invite": invite})
    scene.run(scene.guest.history.sync)
    scene.ask("POST /conversations/refresh")
    return str(post)


_LEAVE = asking("POST /circles/leave", {"circle": "{fresh}"})
_AVATAR = asking("PUT /profile/avatar", lambda s: s.photo.read_bytes())

ACTIONS = {
    "friends": Action(lambda p, s: p.friends.all(), "GET /friends", command="friends"),
    "people": Action(lambda p, s: p.people.all(), "GET /people", command="people"),
    "a person": Action(
        lambda p, s: (p.people.get(s.friend), p.people.is_friend(s.friend)), "GET /person?who={friend}",
    ),
    "former friends": Action(None, "GET /people/former"),
    "written to": Action(lambda p, s: p.taking_back.posts(s.member), "GET /written-to?who={member}"),
    "take back": Action(
        lambda p, s: p.taking_back.all(s.friend), "POST /take-back", _FRIEND, "take-back {friend}",
        before=_liked,
    ),
    "profile": Action(None, "GET /profile", command="profile"),
    "rename": Action(
        lambda p, s: p.profile.update(name=s.fresh), "PATCH /profile", {"name": "{fresh}"},
        "profile --name {fresh}",
    ),
    "set a picture": Action(
        lambda p, s: p.profile.update(avatar=prepare_avatar(s.photo.read_bytes())), "PUT /profile/avatar",
        lambda s: s.photo.read_bytes(), "profile --picture {photo}", before=asking("DELETE /profile/avatar"),
    ),
    "remove the picture": Action(
        lambda p, s: p.profile.update(avatar=b""), "DELETE /profile/avatar", command="profile --no-picture",
        before=_AVATAR,
    ),
    "a person's picture": Action(None, "GET /avatars/{friend}"),
    "mute": Action(
        lambda p, s: p.people.mute(s.friend), "POST /people/mute", _FRIEND, "mute {friend}",
        after=asking("POST /people/unmute", _FRIEND),
    ),
    "unmute": Action(
        lambda p, s: p.people.mute(s.friend, False), "POST /people/unmute", _FRIEND, "unmute {friend}",
        before=asking("POST /people/mute", _FRIEND),
    ),
    "follow": Action(
        lambda p, s: p.reading.follow(s.it), "POST /people/follow", _IT, "follow {it}",
        before=lambda s: s.guest.peer_id, after=asking("POST /people/unfollow", _IT),
    ),
    "unfollow": Action(
        lambda p, s: p.reading.unfollow(s.it), "POST /people/unfollow", _IT, "unfollow {it}",
        before=lambda s: s.ask("POST /people/follow", {"who": s.guest.peer_id})["peer_id"],
    ),
    "block": Action(
        lambda p, s: p.friends.block(s.member), "POST /people/block", {"who": "{member}"}, "block {member}",
        after=asking("POST /people/unblock", {"who": "{member}"}),
    ),
    "unblock": Action(
        lambda p, s: p.friends.unblock(s.member), "POST /people/unblock", {"who": "{member}"},
        "unblock {member}", before=asking("POST /people/block", {"who": "{member}"}),
    ),
    "add": Action(
        lambda p, s: p.friends.add(s.it), "POST /people/add", _IT, "add {it}", before=_stranger,
        after=asking("POST /people/unfriend", _IT),
    ),
    "invite": Action(lambda p, s: p.friends.invite(), "POST /invites", command="invite"),
    "a QR code": Action(None, "POST /qr", {"text": "{it[invite]}"}, before=asking("POST /invites")),
    "read an invite": Action(None, "POST /invites/read", _INVITE, before=_guests_invite),
    "dismiss a refusal": Action(None, "POST /invites/dismiss", _FRIEND),
    "accept": Action(
        lambda p, s: p.friends.accept(s.it), "POST /invites/accept", _INVITE, "accept {it}",
        before=_guests_invite, after=_unfriend_guest,
    ),
    "unfriend": Action(
        lambda p, s: p.friends.unfriend(s.it), "POST /people/unfriend", _IT, "unfriend {it}",
        before=_befriended,
    ),
    "preview a circle": Action(
        lambda p, s: p.circles.preview(s.it), "POST /circles/preview", _INVITE, before=_circle_invite,
    ),
    "join a circle": Action(
        lambda p, s: p.friends.accept(s.it), "POST /invites/accept", _INVITE, "accept {it} --yes",
        before=_circle_invite, after=_LEAVE,
    ),
    "report": Action(
        lambda p, s: p.moderation.report(s.it), "POST /circles/report", {"post": "{it}"}, "report {it}",
        before=_joined, after=_LEAVE,
    ),
    "leave a circle": Action(
        lambda p, s: p.circles.leave(s.fresh), "POST /circles/leave", {"circle": "{fresh}"},
        "circle leave {fresh}", before=_joined,
    ),
}  # fmt: skip
