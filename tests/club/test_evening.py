from testnet.club.evening import Evening, hold_evening


async def test_a_small_club_moves_in_on_real_sockets():
    assert await hold_evening(8) == Evening(
        8, joined_while_away=2, friendships=36, asleep=2, announced=8, later_readers=7
    )
