// On a phone the panel lies under the stage, and may be off the screen. This keeps it in sight.

const MARGIN = 6;

export function createSight(stage, panel) {
  const hidden = () => {
    const [above, below] = [stage, panel].map((figure) => figure.getBoundingClientRect());
    return below.top > above.bottom && below.bottom > innerHeight + MARGIN;
  };
  return {
    /** A scroll would take the stage from under the finger, so the panel is shown above it. */
    lift() {
      const [{ top: foot }, { top, height }] = [stage, panel].map((e) => e.getBoundingClientRect());
      const head = parseFloat(getComputedStyle(stage).scrollMarginTop) + MARGIN;
      const room = Math.min(foot - MARGIN - head, height);
      if (!hidden() || room < innerHeight - top) return;
      panel.style.transform = `translateY(${foot - MARGIN - room - top}px) scale(${room / height})`;
      panel.classList.add("lifted");
    },

    /** Once the finger has let go, the page can move. */
    reveal() {
      panel.style.transform = "";
      panel.classList.remove("lifted");
      if (!hidden()) return;
      const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
      stage.scrollIntoView({ behavior: still ? "instant" : "smooth" });
    },
  };
}
