"""What the home's owner did over the years, apart from plain posts and messages."""

import io
import os
import tempfile
import time
from itertools import islice
from pathlib import Path
from random import Random

from PIL import Image as Pixels

from overlay.devices.enrolling import Enrolling
from overlay.net import libp2p_transport
from overlay.peer import Peer
from overlay.restoring import mark_restored
from overlay.social.images import prepare_picture
from overlay.wire import limits
from overlay.wire.identity import Identity
from testnet.bench.five_years.circles import CIRCLE
from testnet.bench.five_years.sizes import Sizes
from testnet.bench.large_home import SPAN, Rewindable
from testnet.bench.members import until_idle
from testnet.bench.prose import Prose
from testnet.network import LOOPBACK

FILE_BYTES = 100_000


def photo() -> bytes:
    """A JPEG of 1,600 by 1,200 pixels, of soft blotches."""
    blotches = Pixels.frombytes("RGB", (32, 24), Random(0).randbytes(3 * 32 * 24))
    blotches.resize((1600, 1200), Pixels.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


async def add_pictures(peer: Peer, clock: Rewindable, sizes: Sizes) -> None:
    """In the main circle, with files, edits and deletions."""
    picture, prose = prepare_picture(photo()), Prose(2)
    for number in range(sizes.pictures):
        files = (
            [await peer.attachments.add(os.urandom(FILE_BYTES), f"{number}.pdf")] if number % 5 == 0 else []
        )
        date = clock.now - SPAN * (1 - number / sizes.pictures)
        post = peer.posts.publish(prose.text(), circle=CIRCLE, pictures=[picture], files=files, created=date)
        if number % 5 == 1:
            peer.posts.edit(post, prose.text())
        elif number % 5 == 2:
            peer.posts.delete(peer.posts.publish(prose.text(), created=date))


def add_reading(peer: Peer, sizes: Sizes) -> None:
    """All but the newest posts were seen. Some were liked or replied to, and a few deleted as organiser."""
    rng, prose, club = Random(2), Prose(3), peer.circles.get(CIRCLE).id
    posts = [
        post
        for post in islice(peer.archive.newest(hidden=[peer.peer_id]), 50, None)
        if post.audience in peer.people.audiences(post.author) and peer.threads.count(post) < 10
    ]
    with peer.context.db.transaction():
        peer.archive.mark_seen(post.id for post in posts)
        for number, post in enumerate(rng.sample(posts, sizes.likes)):
            peer.reactions.add(post.id)
            if number % 5 == 0:
                peer.replies.add(post.id, prose.text())
    for post in rng.sample(posts[:1000], sizes.settings):
        peer.timeline.show_less(post.id)
    in_club = [post for post in posts if post.audience == club and not post.post.poll.choices]
    for post in rng.sample(in_club, sizes.settings):
        peer.posts.delete(post.id)
    peer.notifications.mark_read(peer.notifications.latest(20)[-1].id)


def add_settings(peer: Peer, friends: list[str], sizes: Sizes) -> None:
    words = Prose().words[5000:]
    for number in range(sizes.settings):
        peer.muted_words.add(words[number])
        peer.people.mute(friends[-1 - number])
        peer.friends.block(Identity().peer_id)
    for _ in friends:
        peer.friends.invite()


async def add_devices(peer: Peer, sizes: Sizes) -> None:
    for number in range(sizes.devices):
        device = await link_device(peer.devices.add().code, f"device {number}")
        if number >= 2:
            await peer.devices.revoke(device.peer_id)
        await until_idle(peer)


async def link_device(code: str, name: str) -> Identity:
    """One that is put away before it has fetched anything."""
    with tempfile.TemporaryDirectory(prefix="overlay-testnet-") as folder:
        transport = libp2p_transport(listen=[LOOPBACK], server=False)
        enrolling = Enrolling(Path(folder, "home"), name, (), transport, time.time, mark_restored)
        await enrolling.run(code, None)
    return enrolling.identity


def write_slots(peer: Peer) -> None:
    """As many as daily turns would have added, by which a person's devices share ratings."""
    for _ in range(limits.MAX_SLOTS // 16):
        if peer.notes.slots.write(turn=True):
            return


def forget_waiting(peer: Peer) -> None:
    """Absent people acknowledge nothing, so what waits for them is dropped as if they had."""
    with peer.context.db.transaction():
        for table in ("outbox", "unsent", "note_queue"):
            peer.context.db.write(f"DELETE FROM {table}")
