"""Who may send and receive the messages of friendship, reactions, ranking and mail."""

from overlay.wire.rules.rule import ANYONE, EVERYONE, Role, Rule
from overlay.wire.schema import core_pb2 as pb

RECOMMEND = "/p2pcf/recommend/2.0.0"
SOCIAL = "/p2pcf/social/2.0.0"
MAIL = "/p2pcf/mail/2.0.0"

FRIEND = Role("friend", "a friend, in person or through a circle")
CONTACT = Role("contact", "a friend, or a peer whose invite we accepted or whom we added by id")
PERSONAL_FRIEND = Role("personal friend", "a friend apart from any circle")
INVITEE = Role("invitee", "the holder of a good invite of ours, or a peer whom we added by id")
FORMER = Role("former friend", "a peer that is no personal friend, blocked or not", despite_block=True)
AUTHOR = Role("author", "the author of the post that the message names", despite_block=True)
AUDIENCE = Role("audience", "a peer that may read the post of ours that the message names")
DEPOSITOR = Role(
    "depositor", "the holder of a token that an owner of a mailbox here signed", despite_block=True
)
MAILBOX = Role("mailbox", "a server that we chose to hold our mail", despite_block=True)

RULES = (
    # message, protocol, the sender must be, the recipient must be
    Rule(pb.Ask, RECOMMEND, FRIEND, FRIEND, reply=pb.Answer),
    Rule(pb.Accept, SOCIAL, INVITEE, CONTACT, durable=True),
    Rule(pb.Welcome, SOCIAL, EVERYONE, PERSONAL_FRIEND, durable=True),
    Rule(pb.Unfriend, SOCIAL, EVERYONE, FORMER, durable=True),
    Rule(pb.Resync, SOCIAL, FRIEND, FRIEND, durable=True),
    Rule(pb.React, SOCIAL, AUDIENCE, AUTHOR, durable=True),
    # Whom a server's owner blocks is their own affair, and must not cut a member off from the club's mail.
    Rule(pb.Deposit, MAIL, DEPOSITOR, EVERYONE, hosting=True),
    Rule(pb.Collect, MAIL, EVERYONE, MAILBOX, reply=pb.Mail, hosting=True),
    Rule(pb.Receipt, MAIL, ANYONE, ANYONE, durable=True),
)
