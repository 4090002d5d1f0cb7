// A scene is a list of parts, each { kind, x, y, turn, scale }, in pixels and clockwise degrees.
// `render` follows data/shapes/rendering.py.

import { clamp, radians } from "../maths.js";

const REACH = 9; // pixels from a part's centre, beyond which it covers nothing
export const MOST_PARTS = 12;

export const wrapTurn = (turn) => (((Math.round(turn) % 360) + 540) % 360) - 180;

function signedDistance(rings, x, y) {
  let [nearest, inside] = [Infinity, false];
  for (const ring of rings) {
    for (let i = 0; i < ring.length; i++) {
      const [start, end] = [ring[i], ring[(i + 1) % ring.length]];
      const ex = end[0] - start[0],
        ey = end[1] - start[1],
        dx = x - start[0],
        dy = y - start[1];
      const along = clamp((dx * ex + dy * ey) / (ex * ex + ey * ey), 0, 1);
      nearest = Math.min(nearest, (dx - along * ex) ** 2 + (dy - along * ey) ** 2);
      if (dy < 0 !== y < end[1] && dx < (dy * ex) / ey) inside = !inside;
    }
  }
  return (inside ? -1 : 1) * Math.sqrt(nearest);
}

/** The scene as bytes, by row, column and colour. */
export function render(shapes, scene) {
  const { size } = shapes;
  const canvas = new Float64Array(size * size * 3).map((_, i) => shapes.background[i % 3]);
  const around = (at) => [Math.max(Math.floor(at) - REACH, 0), Math.min(at + REACH, size - 1)];
  for (const { kind, x, y, turn, scale } of scene) {
    const { rings, colour } = shapes.parts[kind];
    const [cos, sin] = [Math.cos(radians(turn)) / scale, Math.sin(radians(turn)) / scale];
    const [[top, bottom], [left, right]] = [around(y), around(x)];
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const dx = column + 0.5 - x,
          dy = row + 0.5 - y;
        const distance = scale * signedDistance(rings, cos * dx + sin * dy, cos * dy - sin * dx);
        const cover = clamp(0.5 - distance, 0, 1);
        const at = 3 * (row * size + column);
        for (let c = 0; c < 3; c++) canvas[at + c] += cover * (colour[c] - canvas[at + c]);
      }
    }
  }
  return new Uint8Array(canvas.map(Math.round));
}

/** Within the image, and rounded as the address holds it, so that a link restores it exactly. */
export function tidy(shapes, { kind, x, y, turn, scale }) {
  const place = (value) => Math.round(10 * clamp(value, 2, shapes.size - 2)) / 10;
  return { kind, x: place(x), y: place(y), turn: wrapTurn(turn), scale: clamp(scale, 0.7, 1.25) };
}

export function turnAboutCentre(shapes, scene, turn) {
  const [centre, cos, sin] = [shapes.size / 2, Math.cos(radians(turn)), Math.sin(radians(turn))];
  return scene.map((part) => ({
    ...part,
    x: centre + cos * (part.x - centre) - sin * (part.y - centre),
    y: centre + sin * (part.x - centre) + cos * (part.y - centre),
    turn: part.turn + turn,
  }));
}

/** A new part, where the scene has most room for it. */
export function strayPart(shapes, scene, kind) {
  const axis = [7, 13, 19, 29, 35, 41].map((at) => (at * shapes.size) / 48);
  const places = axis.flatMap((y) => axis.map((x) => ({ x, y })));
  const room = ({ x, y }) => Math.min(...scene.map((part) => Math.hypot(part.x - x, part.y - y)));
  const best = places.reduce((a, b) => (room(b) > room(a) ? b : a));
  return tidy(shapes, { kind, ...best, turn: 70 * scene.length, scale: 1.1 });
}

export function encodeScene(scene) {
  return scene.map(({ kind, x, y, turn, scale }) => [kind, x, y, turn, scale].join("_")).join("*");
}

/** Null if the text is not a scene: anyone can edit an address. */
export function decodeScene(shapes, text) {
  const rows = text
    .split("*")
    .filter(Boolean)
    .map((part) => part.split("_").map(Number));
  const valid = (row) => row.length === 5 && row.every(Number.isFinite) && row[0] in shapes.parts;
  if (rows.length > MOST_PARTS || !rows.every(valid)) return null;
  return rows.map(([kind, x, y, turn, scale]) => tidy(shapes, { kind, x, y, turn, scale }));
}
