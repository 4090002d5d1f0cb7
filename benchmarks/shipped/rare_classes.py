"""The trials of docs/rare-classes.md: aoc-caps-tuned's predictions, beside HAM10000's photographs.

    python benchmarks/shipped/rare_classes.py FOLDER/photographs.csv

combined.py writes that table. There the training images have metadata, and all have originals. It
trains a probe, which takes about 10 minutes of one core, and needs timm.
"""

import sys

import aoc_app
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.gain import average_precision, gain_of
from aoc_app.analysis.failures.trials.probe import Probe
from aoc_app.analysis.failures.trials.results import results_table, try_classes
from aoc_app.analysis.scores.intervals import text_of
from aoc_app.analysis.tables import readable
from aoc_app.data.groups import image_groups
from aoc_app.metrics import log_odds

network = aoc_app.load_run("dermamnist/aoc-caps-tuned")
photographs = aoc_app.load_dataset(sys.argv[1], 28, group_column="lesion_id")
logits = {"val_logits": aoc_app.evaluate(network, split="val").logits}
run = aoc_app.import_predictions(logits, photographs, classes=network.class_names, keep_leaked=True)
Probe.propose(Bench(run, photographs, []))[-1].ready(None).found()
for name in ("melanoma", "dermatofibroma"):
    results = try_classes(run, name, keep_leaked=True)[1][name]
    print(name, readable(results_table(results).round(2), 2).to_string(index=False), sep="\n")

# What was kept, on the test split.
derma, shipped = network.dataset(), aoc_app.load_run("dermamnist/aoc-caps-combined")
before, after = (log_odds(aoc_app.evaluate(one).logits) for one in (network, shipped))
for c in map(network.class_names.index, ("melanoma", "dermatofibroma")):
    own = derma.labels["test"] == c
    gain = gain_of(before[:, c], after[:, c], own, image_groups(derma, "test"))
    print(
        network.class_names[c],
        f"{average_precision(before[:, c], own):.2f}",
        text_of(gain.estimate()),
    )
