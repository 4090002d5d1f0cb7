"""How long the app takes from an action to the finished drawing, in Chromium.

    python benchmarks/latency.py [--run dermamnist/aoc-caps-tuned]

AOC_DATA_DIR must hold the run's data. Run it on an idle machine.
"""

import argparse
import os
import tempfile
import time

import numpy as np
from driver import PAGES, PROJECTOR, click, faults, launch, open_page, serve, visit
from playwright.sync_api import Page, sync_playwright

from aoc_app import load_run
from aoc_app.jobs import queue
from aoc_app.runs.creating.request import Request


def next_image(page: Page, times: int = 7) -> float:
    button = page.get_by_test_id("stSidebar").get_by_role("button", name="Next")
    return float(np.median([click(button) for _ in range(times)]))


def tour(page: Page) -> None:
    for title in [*PAGES[1:], PAGES[0]]:  # to warm up
        open_page(page, title)
    changes = []
    for title in [*PAGES[1:], PAGES[0]]:
        changes.append(open_page(page, title))
        if title == "Lab":  # its lesson has no sidebar
            click(page.get_by_role("tab", name="Interventions"))
        print(f"  {title}: opens in {changes[-1]:.2f} s, next image {next_image(page):.2f} s")
        assert not faults(page), faults(page)
    print(f"a change of page, once warm: {np.median(changes):.2f} s median")
    open_page(page, "Metrics")
    cells = page.locator("[aria-label='Confusion matrix'] [data-pick]")
    print(f"a confusion cell: {np.median([click(cells.nth(i)) for i in range(12)]):.2f} s median")


def filters_and_slices(page: Page) -> None:
    """Each is a value that has not been chosen before."""
    for title, tab, label in [("Failures", "Gallery", "True class"), ("Metrics", "Slices", "By")]:
        open_page(page, title)
        click(page.get_by_role("tab", name=tab))
        waits = []
        for option in range(1, 6):
            page.get_by_role("combobox", name=label, exact=True).click()
            waits.append(click(page.get_by_role("option", selected=False).nth(option - 1)))
        print(f"another value of “{label}” under {tab}: {np.median(waits):.2f} s median")


def beside_a_job(page: Page, source: str) -> None:
    job = queue.submit(Request(source, epochs=100))
    try:
        while not queue.job_of(job).progress.seconds_left:
            time.sleep(0.5)
        for title in ("Routing", "Frequencies"):
            open_page(page, title)
            print(f"next image on {title}, while a job runs: {next_image(page):.2f} s median")
    finally:
        queue.stop(job)
    while queue.job_of(load_run(job.folder)).active:
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", default="dermamnist/aoc-caps-tuned")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as runs, sync_playwright() as playwright:
        os.environ["AOC_RUNS_DIR"] = runs
        browser = launch(playwright)
        page, start = browser.new_page(viewport=PROJECTOR), time.perf_counter()
        with serve({}) as server:
            visit(page, f"{server.url}/?run={options.run}")
            print(
                f"starting the server to the first full page: {time.perf_counter() - start:.1f} s"
            )
            tour(page)
            filters_and_slices(page)
            beside_a_job(page, load_run(options.run).record.data.source)


if __name__ == "__main__":
    main()
