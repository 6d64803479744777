"""How private reactions travel without showing in the traffic. docs/protocol/notes.md has the rules.

note     a message of fixed size to a friend. It leaves on a schedule, whether or not it has anything to say
cover    that schedule, and the empty notes in it. Only tests and testnets turn it off
visit    a spell in which somebody is reading, during which notes leave in *rounds*
piece    our reactions to one post, or a part of them if a comment is too long for one note
verdict  the author's acknowledgement or refusal of a piece, which comes back in a later note
vote     what a like adds to a post's noisy tally. It travels apart from the like itself
slot     a record of fixed size in our own space, by which our devices share reactions and read marks
"""
