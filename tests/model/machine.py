"""The state machine, by which Hypothesis chooses a club's steps."""

import sys
from collections import Counter
from itertools import cycle

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.model.accidents import YEAR
from tests.model.bridge import Bridge
from tests.model.stage import PEOPLE

WHO, WHICH = st.sampled_from(PEOPLE), st.integers(0, 5)
# In seconds. Those below 0 count turns of the scheduler, and so end in the middle of a sync.
PAUSE = st.sampled_from((1, 0, -8, -25, -60, -150, 5, 70, 400))
AUDIENCE = st.sampled_from(("circle", "friends", "public"))
# The people to whom things happen. The fewer they are, the more often one accident meets another.
_CAST = st.lists(WHO, min_size=2, unique=True)
STEPS = {
    "post": (WHO, AUDIENCE),
    "edit": (WHICH,),
    "reply": (WHO, WHICH),
    "delete": (WHICH,),
    "unreply": (WHICH, st.booleans()),
    "react": (WHO, WHICH, st.sampled_from(("comment", "like", "share"))),
    "unreact": (WHICH, st.sampled_from((None, "comment", "like"))),
    "read": (WHO,),
    "befriend": (WHO, WHO),
    "add": (WHO, WHO),
    "unfriend": (WHO, WHICH),
    "block": (WHO, WHO),
    "unblock": (WHICH,),
    "join": (WHO, WHICH),
    "leave": (WHO,),
    "remove": (WHICH, WHO),
    "promote": (WHICH, WHO),
    "demote": (WHICH, WHICH),
    "switch": (WHO,),
    "switch_server": (WHICH,),
    "split": (WHO, WHO, st.booleans()),
    "cut": (WHO,),
    "clock": (WHO, st.sampled_from((0, 7200, -7200, 10 * YEAR, -YEAR))),
    "year": (WHO, st.sampled_from((0, 5, 400, 3700))),  # a server expires mail every hour
    "back_up": (WHO,),
    "back_up_server": (WHICH,),
    "restore": (WHO, WHICH),
    "copy": (WHO,),
    "link": (WHO,),
    "edit_twice": (WHICH,),
    "revoke": (WHO,),
    "recover": (WHO,),
    "forge": (WHICH,),
    "lose_server": (WHICH, WHICH),
    "calm": (),
}
# Hypothesis leaves some rules out of each example. Most steps need a post, so those have several rules.
_RULES = {"post": 4, "reply": 2, "edit": 2, "join": 2, "remove": 2, "split": 2}


class Machine(RuleBasedStateMachine):
    def __init__(self, counts):
        super().__init__()
        self._counts, self._bridge, self._steps = counts, None, []

    @initialize(seed=st.integers(0, 999), servers=st.integers(1, 2), cast=_CAST)
    def found(self, seed, servers, cast):
        self._roles = dict(zip(PEOPLE, cycle(cast)))
        self._bridge, self._options = Bridge(seed, servers), f"seed={seed}, servers={servers}"
        self._counts["examples"] += 1

    def take(self, *step):
        self._steps.append(step)
        self._counts["steps"] += 1
        try:
            self._bridge.take(*step)
        except Exception as error:
            error.add_note(f"To see it again: tests.model.bridge.play({self._steps}, {self._options})")
            self._bridge = None
            raise

    def teardown(self):
        if bridge := self._bridge:
            try:
                if sys.exception() is None:
                    self.take("calm", 0)
            finally:
                bridge.close()


def _add_rule(deed, name):
    def step(self, arguments):
        self.take(deed, *(self._roles.get(each, each) for each in arguments))

    step.__name__ = name
    setattr(Machine, name, rule(arguments=st.tuples(*STEPS[deed], PAUSE))(step))


for _deed in STEPS:
    for _number in range(_RULES.get(_deed, 1)):
        _add_rule(_deed, _deed + "_again" * _number)


def explore(number, examples, counts=None, shrink=False):
    """Run so many examples from the seed `number`. Returns `counts`, with the examples and steps added."""
    counts = Counter() if counts is None else counts
    options = settings(
        max_examples=examples,
        stateful_step_count=50,
        deadline=None,
        database=None,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Machine(counts)), settings=options)
    return counts
