// What the paper reports of the two routings, and what our rerun measured.

import { ACCENT, BOLD, INK, ORANGE, box, each, heading, label, note } from "../marks.js";
import { percent, rule, tag } from "../marks.js";
import { linear } from "../maths.js";

const LARGE = { font_size: 18 };
const TICKS = [0.7, 0.8, 0.9, 1];

/** A row for each of `rows`, which are { name, dynamic, em }, with a dot for each accuracy. */
function pairs(rows, left, right, size) {
  const x = linear([0.66, 1], [left, right]);
  const bottom = 96 + 46 * rows.length;
  const dot = (value, y, fill) => tag("circle", { cx: x(value), cy: y, r: 8, fill });
  return (
    label(left, 72, "● dynamic", "start", { ...BOLD, fill: ORANGE, font_size: size }) +
    label(left + 7.5 * size, 72, "● EM", "start", { ...BOLD, fill: ACCENT, font_size: size }) +
    each(TICKS, (tick) => {
      const text = label(x(tick), bottom + 16, percent(tick), "middle", { font_size: size });
      return rule(x(tick), 96, x(tick), bottom, { stroke: INK, opacity: 0.15 }) + text;
    }) +
    each(rows, ({ name, dynamic, em }, k) => {
      const y = 119 + 46 * k;
      return (
        label(0, y, name, "start", { font_size: size }) +
        rule(x(dynamic), y, x(em), y, { stroke: em > dynamic ? ACCENT : ORANGE, stroke_width: 3 }) +
        dot(dynamic, y, ORANGE) +
        dot(em, y, ACCENT)
      );
    })
  );
}

export function quoted({ quoted: rows }) {
  return (
    label(0, 12, "Quoted from the paper", "start", { ...LARGE, font_weight: 600 }) +
    label(0, 38, "Test accuracy on seven sets of medical images", "start", { ...LARGE, opacity: 0.75 }) +
    pairs(rows, 176, 450, LARGE.font_size)
  );
}

export function rerun({ seeds, epochs }, shown) {
  const hidden =
    box(0, 60, 420, 200, { fill: INK, opacity: 0.06, rx: 6 }) +
    label(210, 160, "?", "middle", { font_size: 64, opacity: 0.4 });
  return (
    heading(0, 12, "Our short rerun") +
    note(0, 36, `Test accuracy on DermaMNIST, after ${epochs} epochs`) +
    (shown ? pairs(seeds, 90, 396, 17) : hidden)
  );
}
