// The parts and objects of Shapes, as SVG.

import { box, each, placed, rgb, tag } from "../marks.js";
import { degrees } from "../maths.js";

/** A capsule's pose, a vote or a mean, as a place in pixels, a turn and a scale. */
export function inPixels(shapes, [a, , x, b, , y]) {
  const centre = shapes.size / 2;
  const place = { x: centre + shapes.unit * x, y: centre + shapes.unit * y };
  return { ...place, turn: degrees(b, a), scale: Math.hypot(a, b) };
}

/** A part's outline. Its stroke keeps its width at any scale. */
export function partPath(shapes, kind, look = {}) {
  const d = each(shapes.parts[kind].rings, (ring) => `M${ring.join("L")}Z`);
  const plain = { fill_rule: "evenodd", vector_effect: "non-scaling-stroke" };
  return tag("path", { d, ...plain, stroke_linejoin: "round", ...look });
}

export const partColour = (shapes, kind) => rgb(shapes.parts[kind].colour);
export const solidPart = (shapes, kind) =>
  partPath(shapes, kind, { fill: partColour(shapes, kind) });

/** A whole object at a pose, as an outline in one colour. */
export function ghost(shapes, object, pose, colour, look = {}) {
  const parts = each(shapes.objects[object].parts, (part) =>
    placed(part, partPath(shapes, part.kind)),
  );
  return placed(pose, parts, { stroke: colour, fill: colour, fill_opacity: 0.14, ...look });
}

function tile(shapes, x, y, side, content, scale) {
  const ground = box(x - side / 2, y - side / 2, side, side, {
    fill: rgb(shapes.background),
    rx: 4,
  });
  return ground + placed({ x, y, scale }, content);
}

export function partIcon(shapes, kind, x, y, side = 26, turn = 0) {
  return tile(shapes, x, y, side, placed({ x: 0, y: 0, turn }, solidPart(shapes, kind)), side / 15);
}

export function solidObject(shapes, object) {
  return each(shapes.objects[object].parts, (part) => placed(part, solidPart(shapes, part.kind)));
}

export function objectIcon(shapes, object, x, y, side = 30) {
  return tile(shapes, x, y, side, solidObject(shapes, object), side / 29);
}
