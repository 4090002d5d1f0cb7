"""Training and inference rates and peak memory, beside a yardstick measured in the same run.

    python benchmarks/speed.py [--device cuda] [--compiled] [--scaling] [--against CHECKOUT]

`--against` trains in turns with another checkout of this project. Run it on an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from aoc_app import load_run

ROOT, DERMA_SIZE = Path(__file__).resolve().parent.parent, 7007
INFER = """
import statistics, sys, time
from aoc_app.core.devices import pick_device, tune_process
tune_process()
from aoc_app import load_run
from aoc_app.inference.logits import logits_of, on_device
run, rates = load_run(sys.argv[1]), []
model, images = on_device(run.model, pick_device(sys.argv[2])), run.dataset()["train"].images[:960]
for _ in range(6):
    start = time.perf_counter()
    logits_of(model, images)
    rates.append(len(images) / (time.perf_counter() - start))
print(statistics.median(rates[1:]))
"""


def make_data(folder: Path, count: int) -> Path:
    """RGB images in seven classes, split in DermaMNIST's proportions."""
    random, arrays = np.random.default_rng(0), {}
    for split, size in [("train", count), ("val", count // 7), ("test", 7)]:
        arrays[f"{split}_images"] = random.integers(0, 256, (size, 28, 28, 3), np.uint8)
        arrays[f"{split}_labels"] = np.arange(size) % 7
    np.savez(path := folder / f"{count}.npz", **arrays)
    return path


def train(
    data: Path, variant: str, device: str, epochs: int, checkout: Path = ROOT
) -> tuple[float, float, Path]:
    """Images a second with augmentation and validation, peak gigabytes, and the run."""
    out = Path(tempfile.mkdtemp(dir=data.parent))
    flags = {"dataset": data, "variant": variant, "device": device, "epochs": epochs, "out": out}
    flags["batch-size"] = 96  # the yardstick's
    words = [f"--{flag}={value}" for flag, value in flags.items()]
    job = psutil.Popen(
        [sys.executable, "-m", "aoc_app", "train", *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=checkout,
    )
    peak = 0
    while job.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(recursive=True)]))
        time.sleep(0.25)
    assert job.returncode == 0
    return statistics.median(load_run(out).history()["images_per_second"]), peak / 1e9, out


def in_turns(data: Path, device: str, other: Path) -> None:
    """Three times each, since a machine's speed drifts."""
    ratios = []
    for _ in range(3):
        ours, theirs = (train(data, "aoc-caps", device, 3, checkout) for checkout in (ROOT, other))
        ratios.append(ours[0] / theirs[0])
        print(
            "{:.0f} images/s in {:.2f} GB, against {:.0f} in {:.2f}".format(*ours[:2], *theirs[:2])
        )
    print(f"The median ratio is {statistics.median(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--against", type=Path, help="another checkout, and nothing else")
    parser.add_argument("--compiled", action="store_true", help="against torch.compile too")
    parser.add_argument("--scaling", action="store_true", help="at 1 and 10 times DermaMNIST too")
    options = parser.parse_args()

    def output(*words: object) -> str:
        return subprocess.check_output([sys.executable, *map(str, words)], text=True)

    def report(what: str, rate: float, *flags: str) -> None:
        yardstick = ROOT / "benchmarks" / "yardstick.py"
        base = float(output(yardstick, "--device", options.device, *flags))
        against = f", {rate / base:.1f} times the yardstick's {base:.0f} {' '.join(flags)}"
        print(f"{what}: {rate:.0f} images/s{against}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        os.environ["AOC_RUNS_DIR"] = name
        data = make_data(Path(name), 2880 if options.device == "cpu" else 10 * DERMA_SIZE - 1)
        if options.against:
            in_turns(data, options.device, options.against)
            return
        rate, peak, run = train(data, "aoc-caps", options.device, 5)
        report(f"train aoc-caps ({load_run(run).record.precision}, {peak:.2f} GB)", rate)
        if options.compiled:
            report("train aoc-caps", rate, "--compile")
        report("infer aoc-caps", float(output("-c", INFER, run, options.device)), "--infer")
        rate, peak, _ = train(data, "aoc-caps-dynamic", options.device, 3)
        print(f"train aoc-caps-dynamic ({peak:.2f} GB): {rate:.0f} images/s")
        for count in (DERMA_SIZE, 10 * DERMA_SIZE) if options.scaling else ():
            data = make_data(Path(name), count)
            rate, peak, _ = train(data, "aoc-caps", options.device, 1)
            size = data.stat().st_size / 1e9
            print(f"{count} images, {size:.2f} GB: {rate:.0f} images/s, peak {peak:.2f} GB")


if __name__ == "__main__":
    main()
