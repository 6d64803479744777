"""What `open_peer` needs, from what someone typed on the first screen of an empty home."""

from typing import Any
from urllib.parse import urlsplit

from overlay.browser.peer.transport import Network
from overlay.net.addresses import Address, parse, parse_all
from overlay.wire.errors import Unreachable
from overlay.wire.identity import Identity
from overlay.wire.invites import pointed_at, read_invite
from recsys.errors import UserError


def server_at(site: str) -> Address | None:
    """Where the site's own server would take WebSockets. Its id is not known."""
    parts = urlsplit(site)
    kind = "ip4" if (parts.hostname or "").replace(".", "").isdigit() else "dns4"
    return parse(f"/{kind}/{parts.hostname}/tcp/{parts.port or 443}/wss") if parts.scheme == "https" else None


async def options_for(
    site: str,
    device: str,
    name: str | None = None,
    link: str | None = None,
    words: str | None = None,
    invite: str = "",
    mine: str = "",
) -> dict[str, Any]:
    joining = {"device_name": device, "keep_unsent": bool(mine)}
    if link is not None:
        return {**joining, "link": link}
    if words is not None:
        return {**joining, "words": words, "bootstrap": await _servers(site, invite)}
    if invite and read_invite(invite)[0].link:
        raise UserError(
            "That is a code for adding a device, not an invite. Choose “Link to my other device”."
        )
    return {"device_name": device, "name": name}


async def _servers(site: str, text: str) -> list[str]:
    """Those that answer, of the site's own and an invite's."""
    named = [str(own)] if (own := server_at(site)) else []
    if text:
        invite, card = read_invite(text)
        named += pointed_at([*invite.servers, *card.mailboxes])
    async with Network().running(Identity()) as network:
        network.allow(named)
        try:
            found = await network.join(named)
        except Unreachable:
            found = []
    if not found:
        raise UserError("No server answers. Check that you are online, or give a fresh link from your club.")
    return [str(address) for address in parse_all(found)]
