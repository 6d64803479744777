"""All that a user can do, each as a Python call, a route and a command. They are timed in this order."""

from testnet.bench.actions import circles, messages, people, posts, reading, recommending, upkeep

ACTIONS = (
    reading.ACTIONS
    | posts.ACTIONS
    | messages.ACTIONS
    | circles.ACTIONS
    | recommending.DISCOVER
    | recommending.POOLS
    | people.ACTIONS
    | upkeep.ACTIONS
)
