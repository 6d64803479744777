"""Ways to break the cover on purpose. `python -m tests.notes.breaks` runs the audit against each."""

import sys

from testnet.audit.traffic import eavesdrop
from testnet.virtual import run_virtually


def sends_at_once(name, peer):
    def send(author):
        peer.context.db.after_commit(lambda: peer.notes.rounds._send(author, live=True, mail=True))

    peer.reactions.queue.added.listen(send)


def acknowledges_at_once(name, peer):
    peer.ratings.taken.listen(lambda stated: peer.notes.rounds._send(stated.peer, live=True, mail=True))


def writes_a_slot_at_once(name, peer):
    peer.reactions.changed.listen(lambda state: peer.notes.slots._hurry())


def leaves_answers_short(name, peer):
    peer.answers._cover = False


def asks_the_liked(name, peer):
    peer.asking._by_interest = True


BREAKS = {
    sends_at_once: "author_away",
    acknowledges_at_once: "author_online",
    writes_a_slot_at_once: "two_devices",
    leaves_answers_short: "author_online",
    asks_the_liked: "sixty_friends",
}

if __name__ == "__main__":
    missed = 0
    for fault, setting in BREAKS.items():
        if fault.__name__ in (sys.argv[1:] or [fault.__name__]):
            guesses = run_virtually(eavesdrop, setting, 48, 0, True, [fault])
            print(
                f"{fault.__name__:<24}{guesses.right:7.1%}  {'caught' if guesses.beats_chance else 'MISSED'}"
            )
            missed += not guesses.beats_chance
    sys.exit(bool(missed))
