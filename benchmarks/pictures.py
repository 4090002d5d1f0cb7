"""Makes the README's pictures from the running app and from the lesson.

python benchmarks/pictures.py

The regions' animation needs DermaMNIST, and shows one of its validation images.
"""

import io
import tempfile

import numpy as np
from driver import PROJECTOR, ROOT, click, launch, serve, visit
from PIL import Image
from playwright.sync_api import Page, sync_playwright

FRAME_MS, PLAY_MS = 100, 11_500


def animate(page: Page) -> None:
    """Plays the lesson's step on the E-step, on a clock that moves only between screenshots."""
    page.clock.install(time=0)
    page.goto((ROOT / "docs" / "lesson.html").as_uri() + "#step=7")
    page.clock.pause_at(3600)
    page.add_style_tag(content=".tools, footer { display: none !important }")
    parts = (".stage", ".panel", ".reading")
    stage, panel, caption = (page.locator(part).bounding_box() for part in parts)
    width = panel["x"] + panel["width"] + 4 - stage["x"]
    clip = stage | {"width": width, "height": caption["y"] + 28 - stage["y"]}
    page.locator("[data-act=play]").dispatch_event("click")
    frames = []
    for _ in range(PLAY_MS // FRAME_MS):
        frames.append(Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB"))
        page.clock.run_for(FRAME_MS)
    palette = Image.fromarray(np.vstack(frames[::20] + frames[-1:])).quantize(128)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        ROOT / "docs" / "routing.gif", save_all=True, append_images=rest, duration=FRAME_MS, loop=0
    )


def animate_regions(page: Page, url: str) -> None:
    """From the first page's offer: the outline, EM step by step, and the rim painted over."""
    page.emulate_media(reduced_motion="reduce")
    visit(page, url)
    click(page.get_by_role("button", name="See routing on a skin lesion"))
    viewer, frames = page.locator(".st-key-regions .viewer"), []
    viewer.locator("svg").wait_for()
    address = page.url

    def take() -> None:
        page.mouse.move(0, 0)
        shot = Image.open(io.BytesIO(viewer.screenshot())).convert("RGB")
        frames.append(shot.crop((0, 0, shot.width, shot.height - 4)).quantize(255))

    take()
    while viewer.locator(".back").is_enabled():
        viewer.locator(".back").click()
        take()
    frames[1:] = frames[::-1]
    visit(page, address)
    click(viewer.get_by_role("button", name="Paint over Rim"))
    take()
    held = [2500, *[1500] * (len(frames) - 3), 2500, 4000]
    path = ROOT / "docs" / "regions.gif"
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=held, loop=0)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as empty,
        serve({"AOC_RUNS_DIR": empty, "AOC_DATA_DIR": empty}) as server,
        sync_playwright() as playwright,
    ):
        page = launch(playwright).new_page(viewport=PROJECTOR)
        visit(page, server.url)
        page.screenshot(
            path=ROOT / "docs" / "overview.png", clip={"x": 0, "y": 0, "width": 1280, "height": 618}
        )
        animate(page)
        with serve({"AOC_RUNS_DIR": empty}) as with_data:
            animate_regions(page.context.browser.new_page(viewport=PROJECTOR), with_data.url)


if __name__ == "__main__":
    main()
