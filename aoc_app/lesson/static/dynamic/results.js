// What the paper reports of the two routings, and what our rerun measured.

import { ACCENT, BOLD, INK, ORANGE, box, each, label } from "../marks.js";
import { percent, rule, tag } from "../marks.js";
import { linear } from "../maths.js";

const SIZE = 18; // of the text
const TICKS = [0.7, 0.8, 0.9, 1];

const titles = (first, second) =>
  label(0, 12, first, "start", { font_size: SIZE, font_weight: 600 }) +
  label(0, 38, second, "start", { font_size: SIZE, opacity: 0.75 });

/** A row for each of `rows`, which are { name, dynamic, em }, with a dot for each accuracy. */
function pairs(rows, left, right) {
  const x = linear([0.66, 1], [left, right]);
  const bottom = 96 + 46 * rows.length;
  const dot = (value, y, fill) => tag("circle", { cx: x(value), cy: y, r: 8, fill });
  return (
    label(left, 72, "● dynamic", "start", { ...BOLD, fill: ORANGE, font_size: SIZE }) +
    label(left + 7.5 * SIZE, 72, "● EM", "start", { ...BOLD, fill: ACCENT, font_size: SIZE }) +
    each(TICKS, (tick) => {
      const text = label(x(tick), bottom + 16, percent(tick), "middle", { font_size: SIZE });
      return rule(x(tick), 96, x(tick), bottom, { stroke: INK, opacity: 0.15 }) + text;
    }) +
    each(rows, ({ name, dynamic, em }, k) => {
      const y = 119 + 46 * k;
      return (
        label(0, y, name, "start", { font_size: SIZE }) +
        rule(x(dynamic), y, x(em), y, { stroke: em > dynamic ? ACCENT : ORANGE, stroke_width: 3 }) +
        dot(dynamic, y, ORANGE) +
        dot(em, y, ACCENT)
      );
    })
  );
}

export function quoted({ quoted: rows }) {
  return (
    titles("Quoted from the paper", "Test accuracy on seven medical datasets") +
    pairs(rows, 176, 450)
  );
}

export function rerun({ seeds, epochs }, shown) {
  const hidden =
    box(0, 60, 420, 200, { fill: INK, opacity: 0.06, rx: 6 }) +
    label(210, 160, "?", "middle", { font_size: 64, opacity: 0.4 });
  return (
    titles("Our short rerun", `The same on DermaMNIST, after ${epochs} epochs`) +
    (shown ? pairs(seeds, 90, 396) : hidden)
  );
}
