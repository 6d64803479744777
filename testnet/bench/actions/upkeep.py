"""The peer itself: health, push, backups, and devices. Recovering comes last, as it puts this device out."""

import os

import trio

from overlay.social.archive import thread_mark
from overlay.upkeep.backups import back_up, restore
from overlay.upkeep.doctor import examine
from overlay.upkeep.exporting import export
from overlay.upkeep.metrics import metrics
from overlay.wire.kinds import Kind
from overlay.wire.records import content_id
from overlay.wire.rules.history import HISTORY
from overlay.wire.schema.core_pb2 import Letter
from overlay.wire.schema.devices_pb2 import DeviceNews
from overlay.wire.schema.history_pb2 import Exchange, Header
from overlay.wire.schema.social_pb2 import Post
from overlay.wire.spaces import FIRST_STEP, sign_record
from testnet.bench.actions.scene import Action, Scene, asking
from testnet.bench.five_years.habits import link_device

PASSPHRASE = "a long passphrase"


def _linked(scene: Scene) -> str:
    return str(scene.run(link_device, scene.ask("POST /devices")["code"], scene.fresh).peer_id)


def _set_aside(scene: Scene) -> str:
    """A friend hands on a post that a device wrote before it was revoked."""
    peer, (device, roster) = scene.peer, scene.revoked
    news = DeviceNews(roster=roster).SerializeToString()
    space, created = peer.history.public, round(peer.context.clock() * 1000)
    post = Post(author=peer.peer_id, nonce=os.urandom(16), created=created, text="Hello", public=True)
    marks = [thread_mark(peer.peer_id, content_id(body := post.SerializeToString()))]
    record = sign_record(device, Header(space=space.id, kind=Kind.POST, step=FIRST_STEP, marks=marks), body)
    introduction = sign_record(device, Header(space=space.id, kind=Kind.DEVICES, step=1), news)
    given = Exchange(space=space.name(), aside=[introduction, record]).SerializeToString()
    scene.run(peer.delivery.gate.admit, Letter(sender=scene.friend, kind="Exchange", body=given), HISTORY)
    return str(scene.ask("GET /devices/aside")[0]["id"])


def _push_service(scene: Scene) -> dict[str, object]:
    """A subscription at a port that we hold. Nothing is written meanwhile, so nothing is pushed there."""
    origin = f"http://127.0.0.1:{scene.listener.getsockname()[1]}"
    scene.run(scene.server.push.allow, origin)
    return {"endpoint": f"{origin}/push", "key": scene.ask("GET /push")["key"], "kinds": ["message"]}


def _backed_up(scene: Scene) -> str:
    if not (file := scene.folder / "peer.backup").exists():
        back_up(scene.peer.home, file, PASSPHRASE)
    return str(file)


def _stop_device(scene: Scene) -> None:
    scene.run(scene.net.stop, scene.fresh)


_UNSUBSCRIBE = asking("DELETE /push")

ACTIONS = {
    "knock": Action(None, "GET /knock", in_browser=False),
    "open": Action(command="open --print"),
    "completion": Action(command="completion bash"),
    "sync": Action(lambda p, s: p.history.sync()),
    "catch-up": Action(lambda p, s: p.history.behind(), "GET /catch-up", command="catch-up"),
    "catch up now": Action(
        lambda p, s: p.history.stop_waiting(), "POST /catch-up/now", command="catch-up --now",
    ),
    "sent": Action(lambda p, s: p.delivery.gate.record.read(), "GET /sent"),
    "metrics": Action(lambda p, s: metrics(p), "GET /metrics", command="metrics"),
    "doctor": Action(lambda p, s: examine(p), "POST /doctor", command="doctor"),
    "autostart": Action(None, "GET /autostart", command="autostart"),
    "invite to a server": Action(
        lambda p, s: p.invites.to_server(), "POST /invites/server", command="invite --server", on_server=True,
    ),
    "allow pushes": Action(lambda p, s: p.push.allow("none"), on_server=True),
    "push": Action(None, "GET /push"),
    "subscribe": Action(None, "PUT /push", lambda s: s.it, before=_push_service, after=_UNSUBSCRIBE),
    "unsubscribe": Action(None, "DELETE /push", before=lambda s: s.ask("PUT /push", _push_service(s))),
    "gather": Action(None, "POST /export/gather"),
    "export": Action(
        lambda p, s: trio.to_thread.run_sync(export, p.home, s.out), "POST /export",
        command="export {out} --no-fetch",
    ),
    "backup": Action(
        lambda p, s: trio.to_thread.run_sync(back_up, p.home, s.out, PASSPHRASE), "POST /backup",
        {"passphrase": PASSPHRASE}, "backup {out}",
    ),
    "restore": Action(
        lambda p, s: trio.to_thread.run_sync(restore, s.it, s.out, PASSPHRASE),
        command="restore {it} --home {out}", before=_backed_up,
    ),
    "devices": Action(lambda p, s: p.devices.all(), "GET /devices", command="device list"),
    "a device code": Action(lambda p, s: p.devices.add(), "POST /devices", command="device add"),
    "rename a device": Action(
        lambda p, s: p.devices.rename(s.it[0]["id"], s.fresh), "POST /devices/rename",
        {"device": "{it[0][id]}", "name": "{fresh}"}, "device rename {it[0][id]} {fresh}",
        before=asking("GET /devices"),
    ),
    "revoke a device": Action(
        lambda p, s: p.devices.revoke(s.it), "POST /devices/revoke", {"device": "{it}"}, "device revoke {it}",
        before=_linked,
    ),
    "set aside": Action(lambda p, s: p.devices.aside.all(), "GET /devices/aside", command="device aside"),
    "keep": Action(
        lambda p, s: p.devices.aside.keep([s.it]), "POST /devices/aside/keep", {"ids": ["{it}"]},
        before=_set_aside, in_browser=False,
    ),
    "discard": Action(
        lambda p, s: p.devices.aside.discard([s.it]), "POST /devices/aside/discard", {"ids": ["{it}"]},
        before=_set_aside, in_browser=False,
    ),
    "link a device": Action(
        lambda p, s: s.net.start(s.fresh, link=s.it["code"]), before=asking("POST /devices"),
        after=_stop_device,
    ),
    "words": Action(lambda p, s: p.devices.words(), "GET /words", command="words"),
    "words saved": Action(
        lambda p, s: p.devices.confirm_words(), "POST /words/saved", command="words --saved",
        before=lambda s: s.words,
    ),
    # The download that follows is the same as after linking, and takes minutes for the old home.
    "recover": Action(
        lambda p, s: s.net.start(s.fresh, words=s.it), before=lambda s: s.words, after=_stop_device,
        awaited=False,
    ),
}  # fmt: skip
