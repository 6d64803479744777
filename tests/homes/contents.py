"""What a home holds, as its owner reads it through the Python API."""

import hashlib


async def contents(peer):
    """Works offline, and leaves out what depends on the time or on the ranker's weights."""
    posts = []
    for listed in peer.timeline.page(100, "newest").items:
        item = await peer.reading.thread(listed.id)
        pictures = [(each.alt, await peer.reading.picture(item.id, each.id)) for each in item.pictures]
        received = peer.ratings.of(item.id) if item.author == peer.peer_id else []
        posts.append(
            {
                "post": [item.id, item.author, item.text, item.audience, item.created, item.pinned_until],
                "pictures": [[alt, hashlib.sha256(data).hexdigest()] for alt, data in pictures],
                "replies": [[reply.writer, reply.text] for reply in item.replies],
                "mine": [[reaction.kind, reaction.text] for reaction in item.my_reactions],
                "received": [[each.peer_id, each.kind, each.text] for each in received],
            }
        )
    return {
        "profile": [peer.peer_id, peer.profile.name, peer.profile.counted],
        "people": [[each.peer_id, each.name, each.state, each.muted] for each in peer.people.all()],
        "posts": sorted(posts, key=lambda post: post["post"]),
        "notifications": [[each.kind, each.text, each.unread] for each in peer.notifications.latest()],
        "circles": {
            circle.name: sorted(member.peer_id for member in peer.circles.members(circle.id))
            for circle in peer.circles.all()
        },
        "pool_ratings": {item.item: item.rating for item in peer.pools["films"].items(rated=True)},
    }
