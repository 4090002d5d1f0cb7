// Pieces of SVG that the chapters on skin photographs share.

import { ACCENT, BOLD, INK, arrow, bar, box, each, fixed, heading, label } from "../marks.js";
import { note, pixelImage, rule, tag } from "../marks.js";
import { clamp, mix } from "../maths.js";
import { entry } from "./maps.js";

export const NIGHT = "#14141e"; // behind bright colours, in both themes

// Colour scales from 0 to 1, after Matplotlib's inferno and viridis.
// prettier-ignore
const FEATURES = [[8, 6, 30], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]];
// prettier-ignore
export const GATES = [[40, 4, 66], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function colourAt(scale, value) {
  const at = clamp(value, 0, 1) * (scale.length - 1);
  const below = Math.min(Math.floor(at), scale.length - 2);
  return scale[below].map((part, c) => Math.round(mix(part, scale[below + 1][c], at - below)));
}

/** A map of three channels, from 0 to 1. */
export function photograph(image, x, y, side) {
  const bytes = image.values.map((value) => Math.round(255 * value));
  return pixelImage(bytes, x, y, side);
}

/** A map of one channel, from 0 to `most`. */
export function heatMap({ values }, x, y, side, most = 1, scale = FEATURES) {
  const bytes = [...values].flatMap((value) => colourAt(scale, value / most));
  return pixelImage(bytes, x, y, side);
}

/** Faint lines between a map's positions. */
export function cells({ side: count }, x, y, side) {
  const lines = each([...Array(count - 1).keys()], (i) => {
    const at = ((i + 1) * side) / count;
    return `M${fixed(x + at)} ${y}v${side}M${x} ${fixed(y + at)}h${side}`;
  });
  return tag("path", { d: lines, stroke: "#fff", stroke_opacity: 0.13, fill: "none" });
}

/** The gates' scale, standing on end. */
export function gateScale(x, y, height) {
  const steps = each([...Array(40).keys()], (i) => {
    const fill = `rgb(${colourAt(GATES, 1 - (i + 0.5) / 40)})`;
    return box(x, y + (i * height) / 40, 12, height / 40 + 0.5, { fill });
  });
  const names = ["1 open", "0.5", "0 shut"];
  return steps + each(names, (name, i) => note(x + 18, y + 7 + (i * (height - 14)) / 2, name));
}

export const rangeOf = ({ values }) => {
  const [least, most] = [fixed(Math.min(...values)), fixed(Math.max(...values))];
  return least === most ? `${least} everywhere` : `from ${least} to ${most}`;
};

/** An arrow between two maps. One that is `off` is dashed and faint. */
export function flow(x1, y1, x2, y2, { off = false, colour = INK } = {}) {
  const look = off ? { opacity: 0.35, stroke_dasharray: "4 5" } : { opacity: 0.85 };
  return arrow(x1, y1, x2, y2, colour, 2.6, look);
}

/** A named operation, centred on x and y. */
export function operation(x, y, width, text) {
  const plate = box(x - width / 2, y - 15, width, 30, { rx: 15, fill: ACCENT, opacity: 0.16 });
  return plate + label(x, y, text, "middle", { font_size: 15 });
}

/** Marks on a bar where it stood before the student's change. */
export const tick = (x1, y1, x2, y2) => rule(x1, y1, x2, y2, { stroke: INK, stroke_width: 2 });

/** A bar for each class. `top` is the heading's line. */
export function beliefs({ skin, found, untouched }, top, pitch) {
  const rows = each(found.beliefs, (belief, k) => {
    const [y, was] = [top + (k + 1.1) * pitch, 190 + 188 * untouched.beliefs[k]];
    const look = belief === Math.max(...found.beliefs) ? BOLD : {};
    const name = label(180, y, skin.classes[k], "end", look);
    return name + bar(190, y, 230, belief) + tick(was, y - 11, was, y + 11);
  });
  return heading(190, top, "The network’s belief") + rows;
}

/** A path along which a map crosses `level`, by marching squares, in a square of side `size`. */
export function contour(map, level, size) {
  const at = (n) => clamp(((n + 0.5) * size) / map.side, 0, size).toFixed(1);
  // prettier-ignore
  const corners = [[0, 0], [0, 1], [1, 1], [1, 0]];
  let path = "";
  for (let y = -1; y < map.side; y++) {
    for (let x = -1; x < map.side; x++) {
      const over = corners.map(([dy, dx]) => entry(map, y + dy, x + dx) - level);
      let ends = 0;
      corners.forEach(([dy, dx], i) => {
        const next = (i + 1) % 4;
        if (over[i] > 0 === over[next] > 0) return;
        const share = over[i] / (over[i] - over[next]);
        const [down, across] = [mix(dy, corners[next][0], share), mix(dx, corners[next][1], share)];
        path += `${ends++ % 2 ? "L" : "M"}${at(x + across)} ${at(y + down)}`;
      });
    }
  }
  return path;
}

/** Bright lines with a dark edge, which show on any photograph. Each is [path, colour]. */
export function outlines(lines) {
  const stroke = (d, colour, width) => tag("path", { d, stroke: colour, stroke_width: width });
  const edges = stroke(
    each(lines, ([d]) => d),
    NIGHT,
    4.6,
  );
  const look = { fill: "none", stroke_linecap: "round", pointer_events: "none" };
  return tag("g", look, edges + each(lines, ([d, colour]) => stroke(d, colour, 2.8)));
}
