"""Does a like or a comment reach anyone but the post's author, in a message, a record or a score?"""
