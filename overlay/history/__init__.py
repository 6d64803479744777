"""Records, spaces, rosters, keys and one sync. Nothing here knows what a post is.

`service.py` is the way in, and docs/history.md explains the design. These words recur in the code:

held      one space as this peer holds it (`store.Held`)
holder    any peer that keeps a space's records and hands them on: a member, or a server, which *hosts* it
counts    a record that counts is shown and synced. One that does not is stored, but hidden
draft     a record of ours that acts at home at once, and is *sealed* (encrypted and signed) after a sync
run       the chained records of one device in one space, each of which names the one before
cut       the last records that count, of a person who was removed or of a device that was revoked
news      a DEVICES record, which tells one space of its writer's devices and holds their cut
aside     what a device's cut left out, kept for its person to judge
hollow    a record whose body has been dropped. It counts only if a deletion or a takedown explains that
pass      the signed ADD by which the owner of a friends space lets one friend in
farewell  the few records that a holder still shows to someone who is out
stale     a space that came from a backup, and has not been synced since
root      the digest of all the records that count. Two holders with one root have nothing to exchange
"""
