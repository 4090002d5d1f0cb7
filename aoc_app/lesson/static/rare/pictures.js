// The images as dots, and the scores that follow from them. Melanomas are orange throughout.

import { ACCENT, BOLD, INK, ORANGE, PANEL, STAGE, box, each, heading } from "../marks.js";
import { label, note, percent, rule, tag } from "../marks.js";
import { linear, sigmoid } from "../maths.js";
import { outcomes } from "./counts.js";

// A column of dots is one step wide, so no threshold cuts through a column.
export const THRESHOLDS = { min: -12, max: 6.5, step: 0.25 };
export const ENDS = [14, STAGE - 14];
const FAINT = 0.55; // a dot that raises no alarm
const AXIS = 164;
const LARGE = { font_size: 18 };

export const across = linear([THRESHOLDS.min, THRESHOLDS.max], ENDS);
const count = (value) => value.toLocaleString("en");

export function asProbability(threshold) {
  const p = 100 * sigmoid(threshold);
  return `${p > 99 ? p.toFixed(1) : +p.toPrecision(2)}%`;
}

/** All in one path, since a thousand elements would be slow to redraw. */
function dots(places, width, colour, alarm) {
  const d = each(places, ([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
  const look = { stroke: colour, stroke_width: width, stroke_linecap: "round" };
  return tag("path", { d, ...look, opacity: alarm ? 1 : FAINT });
}

function heap(scores, threshold, base, rise, colour) {
  const heights = {};
  const places = scores.map((score) => {
    const column = Math.floor(score / THRESHOLDS.step);
    heights[column] = (heights[column] ?? -1) + 1;
    return [across((column + 0.5) * THRESHOLDS.step), base + rise * heights[column]];
  });
  return each([false, true], (alarm) => {
    return dots(places.filter((_, i) => scores[i] >= threshold === alarm), 5.4, colour, alarm);
  });
}

export function heaps(scores, { threshold }, now) {
  const x = across(threshold);
  const corner = (at, y, text, fill) => {
    return label(ENDS[at], y, text, at ? "end" : "start", { ...LARGE, ...BOLD, fill });
  };
  const ticks = each([0.0001, 0.01, 0.1, 0.5, 0.9, 0.99], (p) => {
    const at = across(Math.log(p / (1 - p)));
    return label(at, AXIS, `${100 * p}%`, "middle", { font_size: 17.5, opacity: 0.75 });
  });
  const grip =
    box(x - 22, 0, 44, STAGE, { fill: "transparent" }) +
    box(x - 13, 44, 26, 22, { rx: 11, fill: "#1a6cb0" }) +
    tag("path", { d: `M${x - 9} 55l6 -5v10zM${x + 9} 55l-6 -5v10z`, fill: "#fff" });
  return (
    box(0, 0, STAGE, STAGE, { fill: INK, opacity: 0.035 }) +
    box(x, 0, STAGE - x, STAGE, { fill: INK, opacity: 0.07 }) +
    rule(x, 36, x, AXIS - 12, { stroke: INK, stroke_width: 2 }) +
    rule(x, AXIS + 12, x, STAGE - 36, { stroke: INK, stroke_width: 2 }) +
    ticks +
    heap(scores.positive, threshold, AXIS - 17, -6, ORANGE) +
    heap(scores.negative, threshold, AXIS + 17, 5.8, ACCENT) +
    label(ENDS[0], AXIS - 28, "melanomas", "start", { ...LARGE, fill: ORANGE }) +
    label(ENDS[1], AXIS + 46, "other lesions", "end", { ...LARGE, fill: ACCENT }) +
    corner(0, 20, `✗ ${now.missed} missed`, ORANGE) +
    corner(1, 20, `✓ ${now.found} found`, ORANGE) +
    corner(0, STAGE - 20, `✓ ${now.cleared} cleared`, ACCENT) +
    corner(1, STAGE - 20, `✗ ${now.alarms} false alarms`, ACCENT) +
    tag("g", { class: "handles grab" }, grip)
  );
}

/** Those who raise an alarm come first, so that the true ones can be seen among them. */
export function crowd({ found, alarms, missed, cleared }) {
  const [columns, pitch] = [40, 11.4];
  const block = (top, alarm, ill, well) => {
    const places = Array.from({ length: ill + well }, (_, i) => {
      return [17.5 + pitch * (i % columns), top + pitch * Math.floor(i / columns)];
    });
    return dots(places.slice(0, ill), 9, ORANGE, alarm) + dots(places.slice(ill), 9, ACCENT, alarm);
  };
  const titles = (y, name, ill, well) =>
    label(13, y, name, "start", { ...LARGE, ...BOLD }) +
    label(13, y + 26, ill, "start", { ...LARGE, fill: ORANGE }) +
    label(STAGE - 13, y + 26, well, "end", { ...LARGE, fill: ACCENT });
  const second = 96 + pitch * Math.ceil((found + alarms) / columns);
  return (
    box(0, 0, STAGE, STAGE, { fill: INK, opacity: 0.035 }) +
    titles(26, "Alarm", `✓ ${found} melanomas found`, `✗ ${alarms} false alarms`) +
    block(76, true, found, alarms) +
    titles(second, "No alarm", `✗ ${missed} missed`, `✓ ${cleared} cleared`) +
    block(second + 50, false, missed, cleared)
  );
}

function meter(top, name, share, sum, colour) {
  return (
    label(0, top + 22, name, "start", { ...BOLD, font_size: 22 }) +
    label(PANEL.width, top + 18, share === null ? "–" : percent(share), "end", { ...BOLD, font_size: 34 }) +
    box(0, top + 46, PANEL.width, 22, { fill: INK, opacity: 0.1, rx: 3 }) +
    box(0, top + 46, PANEL.width * share, 22, { fill: colour, rx: 3 }) +
    label(0, top + 88, sum, "start", { opacity: 0.75 })
  );
}

function recallMeter(top, { found, missed, recall }) {
  return meter(top, "Recall", recall, `${found} found, of ${found + missed} melanomas`, ORANGE);
}

function accuracy(_, now) {
  const [right, all] = [now.found + now.cleared, now.found + now.cleared + now.missed + now.alarms];
  const sum = `${right} right, of ${count(all)} images`;
  return meter(10, "Accuracy", now.accuracy, sum, ACCENT) + recallMeter(130, now);
}

function precision(_, now) {
  const sum = `${now.found} true, of ${count(now.found + now.alarms)} alarms`;
  return meter(10, "Precision", now.precision, sum, ACCENT) + recallMeter(130, now);
}

function trade(scores, now) {
  const [x, y] = [linear([0, 1], [90, 370]), linear([0, 1], [320, 40])];
  const points = [];
  for (let t = THRESHOLDS.min; t <= THRESHOLDS.max; t += THRESHOLDS.step) {
    const { alarmRate, recall } = outcomes(scores, t);
    points.push([x(alarmRate), y(recall)]);
  }
  const grid = each([0, 0.5, 1], (share) => {
    return (
      rule(x(0), y(share), x(1), y(share)) +
      rule(x(share), y(0), x(share), y(1)) +
      note(x(0) - 8, y(share), percent(share), "end") +
      note(x(share), y(0) + 18, percent(share), "middle")
    );
  });
  const dashed = { stroke: INK, stroke_dasharray: "4 4", opacity: 0.5 };
  return (
    heading(0, 12, `Melanomas found: ${percent(now.recall)}`) +
    heading(x(1), 364, `Others that raise an alarm: ${percent(now.alarmRate)}`, "end") +
    grid +
    rule(x(0), y(0.9), x(1), y(0.9), dashed) +
    note(x(1) - 6, y(0.9) + 14, "9 in 10", "end") +
    tag("polyline", { points: points.join(" "), fill: "none", stroke: INK, stroke_width: 2.5 }) +
    tag("circle", { cx: x(now.alarmRate), cy: y(now.recall), r: 9, fill: ORANGE })
  );
}

export const PANELS = { accuracy, trade, precision };
export const HEIGHTS = { accuracy: 240, trade: 376, precision: 240 };
