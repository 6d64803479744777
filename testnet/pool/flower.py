"""Times Flower's SecAgg+ client. Flower pins libraries that we cannot, so this runs in its own Python.

Reads a uint32 vector from standard input, and prints JSON. It imports nothing of the project.
"""

import importlib
import json
import sys
import time
from typing import Any

import flwr
import numpy as np
from flwr.common import ndarrays_to_parameters
from flwr.common.secure_aggregation.secaggplus_constants import Key

# The package exports a function under the same name as this module.
_STAGES = importlib.import_module("flwr.client.mod.secure_aggregation.secaggplus_mod")


def one_client(vector: Any, shares: int) -> tuple[float, float, int]:
    """CPU seconds for all four stages and for the masking stage alone, and the vector's bytes."""
    settings = {
        Key.SAMPLE_NUMBER: shares,
        Key.SHARE_NUMBER: shares,
        Key.THRESHOLD: shares * 3 // 5 + 1,
        Key.CLIPPING_RANGE: 128.0,
        Key.TARGET_RANGE: 2**22,
        Key.MOD_RANGE: 2**32,
        Key.MAX_WEIGHT: 1.0,
    }
    states = [_STAGES.SecAggPlusState(nid=node) for node in range(shares)]
    seconds = []

    def run(stage: Any, state: Any, *arguments: Any) -> Any:
        start = time.process_time()
        result = stage(state, *arguments)
        if state is states[0]:
            seconds.append(time.process_time() - start)
        return result

    keys = {str(state.nid): list(run(_STAGES._setup, state, settings).values()) for state in states}
    dealt = [run(_STAGES._share_keys, state, keys) for state in states]
    received = {
        Key.SOURCE_LIST: list(range(1, shares)),
        Key.CIPHERTEXT_LIST: [each[Key.CIPHERTEXT_LIST][0] for each in dealt[1:]],
    }
    masked = run(_STAGES._collect_masked_vectors, states[0], received, 1, ndarrays_to_parameters([vector]))
    run(_STAGES._unmask, states[0], {Key.ACTIVE_NODE_ID_LIST: list(range(shares)), Key.DEAD_NODE_ID_LIST: []})
    return sum(seconds), seconds[2], sum(map(len, masked[Key.MASKED_PARAMETERS]))


if __name__ == "__main__":
    cells = np.frombuffer(sys.stdin.buffer.read(), "<u4").astype(np.float32)
    total, masking, size = min(one_client(cells, int(sys.argv[1])) for _ in range(3))
    print(
        json.dumps({"version": flwr.__version__, "seconds": total, "masking_seconds": masking, "bytes": size})
    )
