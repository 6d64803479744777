"""Short ways to ask what a peer shows."""


def held(peer, **options):
    return [item.text for item in peer.timeline.page(100_000, "newest", **options).items]


async def replies(peer, post):
    return [reply.text for reply in (await peer.reading.thread(post)).replies]


def names(peer, circle="Choir"):
    return sorted(member.name for member in peer.circles.members(circle))


async def later(world, seconds):
    """Move every clock on, without living through the time between."""
    for home in world.folder.iterdir():
        world.skew[home.name] = world.skew.get(home.name, 0) + seconds


def told(peer):
    return " ".join(each.text for each in peer.notifications.latest())
