"""Things to put on a page."""

import io

import PIL.Image

from overlay.wire.schema.social_pb2 import Remark


def photo(size=(320, 200), **options):
    PIL.Image.radial_gradient("L").resize(size).convert("RGB").save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def long_thread(peer, post, count):
    """Put replies "reply 1" and onward straight into a peer's threads, since signing each would be slow."""
    held, now = peer.archive.get(post), round(peer.context.clock() * 1000)
    remarks = [
        Remark(writer=held.author, post=post, text=f"reply {turn}", turn=turn, created=now)
        for turn in range(1, count + 1)
    ]
    with peer.context.db.transaction():
        peer.threads.add(
            held.audience, [(0, held.author, each, each.SerializeToString()) for each in remarks]
        )
