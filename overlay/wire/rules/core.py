"""Who may send and receive the messages of friendship, posts and mail."""

from overlay.wire.rules.rule import ANYONE, Role, Rule
from overlay.wire.schema import core_pb2 as pb

RECOMMEND = "/p2pcf/recommend/1.0.0"
SOCIAL = "/p2pcf/social/1.0.0"
PICTURE = "/p2pcf/picture/1.0.0"
MAIL = "/p2pcf/mail/1.0.0"

FRIEND = Role("friend", "a friend, in person or through a circle")
CONTACT = Role("contact", "a friend, or a peer whose invite we accepted or whom we added by id")
INVITEE = Role("invitee", "the holder of a good invite of ours, or a peer whom we added by id")
FORMER = Role("former friend", "a peer that is no personal friend, blocked or not", despite_block=True)
AUTHOR = Role("author", "the author of the post that the message names", despite_block=True)
AUDIENCE = Role("audience", "a peer that may read the post of ours that the message names")
READER = Role("reader", "the audience of the deleted post, or its author")
DEPOSITOR = Role("depositor", "the holder of a token that an owner of a mailbox here signed")
OWNER = Role("owner", "the owner of a mailbox here")
MAILBOX = Role("mailbox", "a server that we chose to hold our mail")

RULES = (
    # message, protocol, the sender must be, the recipient must be
    Rule(pb.Ask, RECOMMEND, FRIEND, FRIEND, reply=pb.Answer),
    Rule(pb.Browse, RECOMMEND, ANYONE, ANYONE, reply=pb.Answer),
    Rule(pb.Answer, RECOMMEND, CONTACT, FRIEND, durable=True),
    Rule(pb.Accept, SOCIAL, INVITEE, CONTACT, durable=True),
    Rule(pb.Profile, SOCIAL, CONTACT, FRIEND, durable=True),
    Rule(pb.Unfriend, SOCIAL, ANYONE, FORMER, durable=True),
    Rule(pb.Resync, SOCIAL, FRIEND, FRIEND, durable=True),
    Rule(pb.React, SOCIAL, AUDIENCE, AUTHOR, durable=True),
    Rule(pb.Reply, SOCIAL, AUDIENCE, AUTHOR, durable=True),
    Rule(pb.Delete, SOCIAL, ANYONE, READER, durable=True),
    Rule(pb.GetPicture, PICTURE, AUDIENCE, AUTHOR, reply=pb.Blob),
    Rule(pb.Deposit, MAIL, DEPOSITOR, ANYONE),
    Rule(pb.Collect, MAIL, ANYONE, MAILBOX, reply=pb.Mail),
    Rule(pb.Receipt, MAIL, ANYONE, ANYONE, durable=True),
    Rule(pb.PutBlob, MAIL, OWNER, MAILBOX, durable=True),
    Rule(pb.GetBlob, MAIL, ANYONE, ANYONE, reply=pb.Blob),
)
