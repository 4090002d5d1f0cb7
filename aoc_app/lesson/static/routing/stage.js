// The stage: the scene, and what the network makes of it, drawn in the image's own pixels.
//
// Each layer takes a view: { data, shapes, step, state, scene, pixels, found, frame, run }.
// `found` is what parts-caps gave, and `frame` an iteration, which is fractional while it animates.

import { STAGE, arrow, box, each, label, pixelImage, placed, rgb, rule, tag } from "../marks.js";
import { clamp, mix, radians } from "../maths.js";
import { ghost, inPixels, partColour, partPath, solidObject, solidPart } from "./shapes.js";

const KNOB = 8.5; // pixels from a part's centre to the knob that turns it
const WHITE = "#fff";
export const AMBER = "#ffb000";

const mixAll = (a, b, share) => a.map((entry, h) => mix(entry, b[h], share));

/** The iteration nearest to the frame. The frame after the last iteration is the result. */
export function iterationAt({ found, frame }) {
  return found.iterations[Math.min(Math.round(frame), found.iterations.length - 1)];
}

/** One object's shares, mean and spread, on the way from one iteration to the next. */
function between({ found, frame }, object) {
  const last = found.iterations.length - 1;
  const [from, to] = [Math.floor, Math.ceil].map((f) => found.iterations[Math.min(f(frame), last)]);
  const blend = (read) => mixAll(read(from), read(to), frame % 1);
  return {
    shares: blend(({ assignment }) => assignment.map((own) => own[object])),
    mean: blend(({ objects }) => objects[object].mean),
    spread: blend(({ objects }) => [objects[object].spread])[0],
    merged: clamp(frame - last, 0, 1),
  };
}

/** Which capsule belongs to a part of the scene, or -1 if the detector missed it. */
export function capsuleOf({ shapes, found }, part) {
  const apart = found.parts.map(({ kind, pose }) => {
    const { x, y } = inPixels(shapes, pose);
    return kind === part?.kind ? Math.hypot(x - part.x, y - part.y) : Infinity;
  });
  return Math.min(...apart) < 4 ? apart.indexOf(Math.min(...apart)) : -1;
}

function outlines({ shapes, found }) {
  return each(found.parts, ({ kind, pose, presence }) => {
    const look = { fill: "none", stroke: WHITE, stroke_width: 1.5, opacity: presence };
    return placed(inPixels(shapes, pose), partPath(shapes, kind), look);
  });
}

function arrows({ shapes, found }) {
  const look = { d: "M0 0V-5M-1 -3.8L0 -5L1 -3.8", fill: "none", stroke: WHITE, stroke_width: 0.3 };
  const mark = tag("path", look) + tag("circle", { r: 0.5, fill: WHITE });
  return each(found.parts, ({ pose }) => placed(inPixels(shapes, pose), mark));
}

/** Part i's vote for an object, in the part's colour. */
export function voteGhost({ shapes, found }, i, object, look, vote = found.votes[i][object]) {
  const colour = partColour(shapes, found.parts[i].kind);
  return ghost(shapes, object, inPixels(shapes, vote), colour, { stroke_width: 2.5, ...look });
}

function selectedVote(view) {
  const i = capsuleOf(view, view.scene[view.state.part]);
  return i < 0 ? "" : voteGhost(view, i, view.state.object, { fill_opacity: 0.2 });
}

function allVotes(view) {
  return each(view.found.parts, (_, i) => voteGhost(view, i, view.state.object, { opacity: 0.9 }));
}

/** A vote is as strong as its share. At the end, those that the object kept slide to their mean. */
function routedVotes(view) {
  const { object } = view.state;
  const { shares, mean, merged } = between(view, object);
  return each(shares, (share, i) => {
    const vote = mixAll(view.found.votes[i][object], mean, share > 0.5 ? merged : 0);
    return voteGhost(
      view,
      i,
      object,
      { opacity: Math.min(0.04 + 1.6 * Math.sqrt(share), 1) },
      vote,
    );
  });
}

/** Each vote as an arrow at its ghost's centre, which fades with its share. */
export function voteArrows(view, size = 1) {
  const { shapes, found, state } = view;
  const { shares, mean, merged } = between(view, state.object);
  return each(shares, (share, i) => {
    const colour = partColour(shapes, found.parts[i].kind);
    const vote = mixAll(found.votes[i][state.object], mean, share > 0.5 ? merged : 0);
    const [from, to] = [found.parts[i].pose, vote].map((pose) => inPixels(shapes, pose));
    const dotted = { stroke: colour, stroke_width: 0.2, stroke_dasharray: "0.3 0.5" };
    const mark =
      tag("circle", { r: 1, fill: rgb(shapes.background) }) +
      arrow(0, 0, 0, -4, colour, 0.45) +
      tag("circle", { r: 0.75, fill: colour });
    return tag(
      "g",
      { opacity: Math.min(0.15 + 2.1 * Math.sqrt(share), 1) },
      (size > 1 ? "" : rule(from.x, from.y, to.x, to.y, dotted)) + placed({ ...to, scale: size }, mark),
    );
  });
}

/** An object that holds no part has no mean to draw. */
const held = (view) => Math.min(iterationAt(view).objects[view.state.object].mass * 3, 1);

export function spreadRing(view) {
  const { mean, spread, merged } = between(view, view.state.object);
  const { x, y } = inPixels(view.shapes, mean);
  const dashed = { fill: "none", stroke: WHITE, stroke_width: 1.5, stroke_dasharray: "5 4" };
  const look = { ...dashed, vector_effect: "non-scaling-stroke", opacity: held(view) * (1 - merged) };
  return tag("circle", { cx: x, cy: y, r: view.shapes.unit * spread, ...look });
}

function meanGhost(view) {
  const { shapes, state } = view;
  const { mean, merged } = between(view, state.object);
  const pose = inPixels(shapes, mean);
  const look = { stroke_width: 2.5, fill_opacity: 0.05, opacity: held(view) };
  const { activation } = iterationAt(view).objects[state.object];
  const solid = placed(pose, solidObject(shapes, state.object), { opacity: merged * activation });
  return solid + ghost(shapes, state.object, pose, WHITE, look);
}

/** The objects that are active or in doubt. */
export function contenders({ found, least = 0.15 }) {
  return found.iterations
    .at(-1)
    .objects.flatMap(({ activation }, j) => (activation > least ? j : []));
}

function wholes(view) {
  const { shapes, found } = view;
  const { assignment, objects } = found.iterations.at(-1);
  return each(contenders(view), (j) => {
    const pose = inPixels(shapes, objects[j].mean);
    const top = pose.y - 14 * pose.scale;
    const name = {
      x: clamp(pose.x, 5, shapes.size - 5),
      y: clamp(top > 2 ? top : pose.y + 14 * pose.scale, 2, shapes.size - 2),
    };
    const edges = each(found.parts, (part, i) => {
      const { x, y } = inPixels(shapes, part.pose);
      const look = { stroke: WHITE, stroke_width: 0.35, opacity: assignment[i][j] };
      return tag(
        "g",
        look,
        rule(name.x, name.y, x, y, {}) + tag("circle", { cx: x, cy: y, r: 0.4, fill: WHITE }),
      );
    });
    const plate = box(name.x - 4.8, name.y - 1.6, 9.6, 3.2, { rx: 1.6, fill: WHITE });
    const text = label(name.x, name.y, shapes.objects[j].name, "middle", {
      font_size: 2.3,
      fill: "#111",
    });
    return edges + plate + text;
  });
}

function guide({ shapes, state, scene }) {
  const pose = { x: shapes.size / 2, y: shapes.size / 2, scale: scene[0]?.scale };
  return ghost(shapes, state.object, pose, WHITE, {
    opacity: 0.4,
    stroke_dasharray: "4 4",
    fill_opacity: 0,
  });
}

function xRay({ data, shapes, state }) {
  const { pixels, maps } = data.xRay;
  const { amber = [], start, step } = maps[state.map] ?? {};
  const cells = each(amber, (row, y) => {
    const cell = (level, x) =>
      box(start + step * x, start + step * y, step, step, { opacity: 0.75 * level });
    return each(row, cell);
  });
  const image = pixelImage(
    pixels.flat().flatMap((grey) => [grey, grey, grey]),
    0,
    0,
    pixels.length,
  );
  const overlay = tag("g", { fill: AMBER, shape_rendering: "crispEdges" }, cells);
  return placed({ x: 0, y: 0, scale: shapes.size / pixels.length }, image + overlay);
}

const LAYERS = {
  outlines,
  arrows,
  selectedVote,
  allVotes,
  routedVotes,
  voteArrows,
  spreadRing,
  meanGhost,
  wholes,
  guide,
  xRay,
};
const DIMMING = { allVotes: 0.55, routedVotes: 0.55, voteArrows: 0.45 }; // of the parts under these

/** What can be grabbed: each part, and a knob on the selected one. They are not saved. */
function handles({ shapes, scene, state }) {
  const parts = each(scene, (part, i) => {
    const grip = partPath(shapes, part.kind, {
      fill: "transparent",
      stroke: "transparent",
      stroke_width: 14,
    });
    const name = `${shapes.parts[part.kind].name}. Arrow keys move it, Shift and arrows turn it.`;
    return placed(part, grip, {
      class: "grab",
      data_part: i,
      data_focus: `grip${i}`,
      tabindex: 0,
      role: "button",
      aria_label: name,
    });
  });
  const part = scene[state.part];
  if (!part) return parts;
  // Where the knob would lie outside the stage, it goes on the part's other side.
  const above = [
    part.x + KNOB * Math.sin(radians(part.turn)),
    part.y - KNOB * Math.cos(radians(part.turn)),
  ];
  const side = above.every((at) => at === clamp(at, 1, shapes.size - 1)) ? -1 : 1;
  const stalk = rule(0, 5.5 * side, 0, KNOB * side, {
    stroke: WHITE,
    stroke_width: 0.15,
    stroke_dasharray: "0.4 0.4",
  });
  const knob =
    tag("circle", { r: 2.2, fill: "transparent" }) +
    tag("circle", { r: 1.2, fill: WHITE }) +
    tag("path", {
      d: "M.6 .15A.62 .62 0 1 1 .3 -.54M.35 -.9V-.45H-.1",
      fill: "none",
      stroke: "#111",
      stroke_width: 0.18,
    });
  const turner = placed({ x: 0, y: KNOB * side }, knob, { class: "grab", data_knob: state.part });
  return parts + placed({ ...part, scale: 1 }, stalk + turner);
}

export function drawStage(view) {
  const { shapes, scene, step } = view;
  const opacity = Math.min(1, ...step.show.layers.map((layer) => DIMMING[layer] ?? 1));
  const parts = each(scene, (part) => placed(part, solidPart(shapes, part.kind)));
  const layers = each(step.show.layers, (layer) => LAYERS[layer](view));
  const content =
    box(0, 0, shapes.size, shapes.size, { fill: rgb(shapes.background) }) +
    tag("g", { opacity }, parts) +
    tag("g", {}, layers) +
    (step.show.tools.includes("turn") ? "" : tag("g", { class: "handles" }, handles(view)));
  return tag(
    "svg",
    { width: STAGE, height: STAGE, viewBox: `0 0 ${shapes.size} ${shapes.size}` },
    content,
  );
}
