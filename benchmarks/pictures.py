"""Makes the README's screenshot and animation from the running app, on Phantoms.

python benchmarks/pictures.py
"""

import io
import tempfile

from driver import PROJECTOR, ROOT, launch, serve, visit
from PIL import Image
from playwright.sync_api import Page, sync_playwright

FRAMES_A_STEP = 6
# Holds every running transition at a share of its way, so that frames are evenly spaced.
SEEK = """(stage, share) => stage.getAnimations({ subtree: true }).forEach((move) => {
  move.pause();
  move.currentTime = share * (move.effect.getTiming().duration - 1);
})"""


def animate(page: Page) -> None:
    viewer = page.locator(".st-key-steps .viewer")
    forward, frames, durations = viewer.get_by_label("Next step"), [], []

    def keep(milliseconds: int) -> None:
        frames.append(Image.open(io.BytesIO(viewer.screenshot())).convert("RGB"))
        durations.append(milliseconds)

    keep(1800)
    while forward.is_enabled():
        forward.evaluate(
            f"(button) => {{ button.click(); ({SEEK})(button.closest('.viewer'), 0); }}"
        )
        for frame in range(1, FRAMES_A_STEP + 1):
            viewer.evaluate(SEEK, frame / FRAMES_A_STEP)
            keep(1700 if frame == FRAMES_A_STEP else 90)
    palette = frames[-1].quantize(96)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        ROOT / "docs" / "routing.gif", save_all=True, append_images=rest, duration=durations, loop=0
    )


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as empty,
        serve({"AOC_RUNS_DIR": empty, "AOC_DATA_DIR": empty}) as server,
        sync_playwright() as playwright,
    ):
        page = launch(playwright).new_page(viewport=PROJECTOR)
        visit(page, server.url)
        page.screenshot(
            path=ROOT / "docs" / "overview.png", clip={"x": 0, "y": 0, "width": 1280, "height": 630}
        )
        visit(page, f"{server.url}/lab?step=4")
        animate(page)


if __name__ == "__main__":
    main()
