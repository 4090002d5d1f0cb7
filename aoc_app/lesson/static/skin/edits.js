// What a student can do to a photograph. lesson/skin/edits.py does the same in PyTorch.
// The paint is a brush's letter for each pixel, or "n" for none.

import { clamp } from "../maths.js";
import { blend, borderColour, changeMap, double, makeMap, smooth } from "./maps.js";

export const SIDE = 28;
const BINOMIAL = [1, 2, 1];
const DARKER = [0.45, 0.58, 0.58]; // the share of red, green and blue that a patch takes away

/** `paint(image, cover)` takes a map that is 1 where the brush has been. */
export const BRUSHES = {
  pen: {
    letter: "p",
    name: "Pen",
    radius: 0.75,
    paint: (image, cover) => blend(image, [0.15, 0.1, 0.1], cover),
  },
  patch: {
    letter: "d",
    name: "Dark patch",
    radius: 2.9,
    paint(image, cover) {
      const soft = smooth(cover, BINOMIAL).values;
      return changeMap(image, (value, c, at) => value * (1 - soft[at] * DARKER[c]));
    },
  },
  ink: {
    letter: "i",
    name: "Violet ink",
    radius: 1.5,
    paint(image, cover) {
      const thinned = changeMap(cover, (share) => 0.85 * share);
      return blend(image, [0.45, 0.2, 0.55], thinned);
    },
  },
};

export const NO_PAINT = "n".repeat(SIDE * SIDE);

/** In the address, each run of one letter is its length and the letter: 300n3i481n. */
export const paintField = (start) => ({
  start,
  write: (paint) => paint.replace(/(.)\1*/g, (run, letter) => run.length + letter),
  read(text) {
    if (!/^(\d{1,3}[npdi])+$/.test(text)) return null;
    const paint = text.replace(/(\d+)(.)/g, (_, length, letter) => letter.repeat(length));
    return paint.length === SIDE * SIDE ? paint : null;
  },
});

/** The paint after a straight stroke. Its ends are { x, y } in the photograph's pixels. */
export function stroked(paint, { letter, radius }, from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  return paint.replace(/./g, (old, at) => {
    const [x, y] = [(at % SIDE) + 0.5 - from.x, Math.floor(at / SIDE) + 0.5 - from.y];
    const along = clamp((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0, 1);
    return Math.hypot(x - along * dx, y - along * dy) <= radius ? letter : old;
  });
}

/** The mark that the lesson offers, near the bottom edge. */
export const withInkLine = (paint) => {
  return stroked(paint, BRUSHES.ink, { x: 5.5, y: 23.5 }, { x: 16.5, y: 23.5 });
};

export function painted(image, paint) {
  const used = Object.values(BRUSHES).filter(({ letter }) => paint.includes(letter));
  return used.reduce((under, brush) => {
    const cover = makeMap(SIDE, 1, (y, x) => paint[y * SIDE + x] === brush.letter);
    return brush.paint(under, cover);
  }, image);
}

/** Blurred where `detail` is under 0, and sharpened where it is over. */
export function withDetail(image, detail) {
  if (detail === 0) return image;
  const blurred = smooth(image, BINOMIAL);
  if (detail < 0) return withDetail(blurred, detail + 1);
  return changeMap(image, (value, c, at) => {
    return clamp(value + (detail / 2) * (value - blurred.values[3 * at + c]), 0, 1);
  });
}

/** 1 on the quarter of the positions at which a gate is most "open", or most "shut". */
export function quarterOf(gate, where) {
  const sign = where === "open" ? -1 : 1;
  const order = [...gate.values.keys()].sort((a, b) => sign * (gate.values[a] - gate.values[b]));
  const chosen = new Set(order.slice(0, order.length / 4));
  return changeMap(gate, (_value, _channel, at) => chosen.has(at));
}

/** Blends an image to its border's colour, by a map at half its size. */
export const paintedOver = (image, cover) => blend(image, borderColour(image), double(cover));
