"""Stores the shipped runs' validation logits, so that a diagnosis need not run every model.

python benchmarks/shipped/logits.py

They are found by the digests of the weights and the data. A run that is missing is computed.
"""

import numpy as np

from aoc_app.analysis.failures.other_runs import STORED, other_logits, stored_key
from aoc_app.core.files import npz_bytes
from aoc_app.core.paths import shipped_dir
from aoc_app.runs.listing import list_runs

arrays = {}
for run in list_runs().runs:
    if run.shipped and run.offers("model"):
        dataset = run.dataset()
        arrays[stored_key(run, dataset)] = other_logits(run, dataset).astype(np.float32)
(shipped_dir() / STORED).write_bytes(npz_bytes(arrays))
