// The panel beside the stage: the numbers behind it. Each takes the view that stage.js describes.
// Figures that would give a step's answer away appear with that answer.

import { ACCENT, BOLD, INK, ORANGE, PANEL, bar, box, choice, each, fixed } from "../marks.js";
import { heading, label, note, percent, pixelImage, placed, rgb, rule, tag } from "../marks.js";
import { inPixels, objectIcon, partColour, partIcon, solidPart } from "./shapes.js";
import { AMBER, capsuleOf, contenders, iterationAt, voteGhost } from "./stage.js";

const EMPTY = 0.05; // an object with less mass than this has no spread worth showing

const angle = (turn) => `${fixed(turn, 0)}°`;
const rowHeight = (rows, room, most) => Math.min(room / rows, most);
const highlight = (y, height) =>
  box(0, y - height / 2, PANEL.width, height, { fill: ACCENT, opacity: 0.14, rx: 4 });
const cells = (xs, y, texts, look) => each(texts, (text, k) => label(xs[k], y, text, "end", look));
const titles = (xs, y, texts) => each(texts, (text, k) => note(xs[k], y, text, "end"));

function objectRow({ shapes }, j, y) {
  return objectIcon(shapes, j, 17, y) + label(40, y, shapes.objects[j].name);
}

function capsuleIcon({ shapes, found }, i, x, y, side) {
  const { kind, pose } = found.parts[i];
  return partIcon(shapes, kind, x, y, side, inPixels(shapes, pose).turn);
}

/** Each object's activation under one or two networks, given as [title, activations, colour]. */
export function activationBars(view, top, ...networks) {
  const width = 320 / networks.length;
  return (
    each(view.shapes.objects, (_, j) => objectRow(view, j, top + 42 + 33 * j)) +
    each(networks, ([title, activations, colour], k) => {
      const x = 104 + width * k;
      const bars = each(activations, (value, j) =>
        bar(x, top + 42 + 33 * j, width - 12, value, colour),
      );
      return heading(x, top + 12, title) + bars;
    })
  );
}

function accuracyByTurn({ data, state }) {
  const [left, right, top, bottom] = [44, 400, 292, 432];
  const x = (turn) => left + ((turn + 180) / 360) * (right - left);
  const y = (share) => bottom - share * (bottom - top);
  const { turns, ...curves } = data.measured.by_turn;
  const curve = (shares, stroke) => {
    const points = shares.map((share, k) => [x(turns[k]), y(share)]).join(" ");
    return tag("polyline", { points, fill: "none", stroke, stroke_width: 3 });
  };
  const trained = data.shapes.trainedTurn;
  return (
    heading(0, 264, "Accuracy on test objects, by their turn") +
    box(x(-trained), top - 6, x(trained) - x(-trained), bottom - top + 6, {
      fill: INK,
      opacity: 0.1,
    }) +
    note(x(0), bottom - 14, "trained on", "middle") +
    each(
      [0, 0.5, 1],
      (s) => rule(left, y(s), right, y(s)) + note(left - 5, y(s), percent(s), "end"),
    ) +
    each([-180, -90, 0, 90, 180], (turn) => note(x(turn), bottom + 16, angle(turn), "middle")) +
    curve(curves.cnn, ORANGE) +
    curve(curves.capsules, ACCENT) +
    label(x(-170), y(0) - 18, "CNN", "start", { ...BOLD, fill: ORANGE }) +
    label(x(-170), y(1) + 18, "capsules", "start", { ...BOLD, fill: ACCENT }) +
    rule(x(state.turn), top - 6, x(state.turn), bottom, { stroke: INK, stroke_dasharray: "3 3" })
  );
}

function againstCnn(view) {
  const cnn = ["CNN", view.run("cnn").activations, ORANGE];
  const bars = activationBars(view, 0, cnn, ["Capsule network", view.found.activations]);
  return view.state.answer ? bars + accuracyByTurn(view) : bars;
}

/** A table with a row for each of `rows`, which are [name, ...texts]. */
function table(top, xs, header, rows, height = 34) {
  return (
    titles(xs, top, header) +
    each(rows, ([name, ...texts], k) => {
      const y = top + 30 + height * k;
      return (
        rule(0, y - height / 2, PANEL.width, y - height / 2) +
        label(0, y, name) +
        cells(xs, y, texts)
      );
    })
  );
}

function againstControl(view) {
  const { capsules, control, cnn } = view.data.measured;
  const rows = [
    ["Upright, among strays", "upright"],
    ["Turned, among strays", "turned"],
    ["Two objects, both found", "both_found"],
  ].map(([name, key]) => [name, ...[cnn, control, capsules].map((scores) => percent(scores[key]))]);
  const without = ["Without routing", view.run("control").activations, ORANGE];
  const bars = activationBars(view, 0, without, ["With routing", view.found.activations]);
  const scores =
    heading(0, 280, "Right answers on test scenes") +
    table(308, [260, 338, 410], ["CNN", "without", "with"], rows);
  return view.state.answer ? bars + scores : bars;
}

function capsules(view) {
  const { shapes, found, pixels, scene, state } = view;
  const [xs, height] = [[235, 288, 356, 414], rowHeight(found.parts.length, 260, 44)];
  const selected = capsuleOf(view, scene[state.part]);
  return (
    pixelImage(pixels, 0, 0, 144) +
    heading(158, 58, "All that the network sees") +
    note(158, 82, `${shapes.size} × ${shapes.size} pixels`) +
    heading(42, 178, "Presence") +
    heading(205, 178, "Pose") +
    titles(xs, 200, ["x", "y", "angle", "size"]) +
    each(found.parts, ({ pose, presence }, i) => {
      const { x, y, turn, scale } = inPixels(shapes, pose);
      const at = 214 + height * (i + 0.5);
      return (
        (i === selected ? highlight(at, height) : "") +
        capsuleIcon(view, i, 19, at, Math.min(height - 2, 32)) +
        bar(42, at, 140, presence) +
        cells(xs, at, [fixed(x, 0), fixed(y, 0), angle(turn), fixed(scale, 1)])
      );
    })
  );
}

/** The scene six times, with the votes of the `voters` for each object. */
function thumbnails(view, title, voters, footer) {
  const { shapes, scene, state } = view;
  const [side, margin] = [134, 4];
  const wide = shapes.size + 2 * margin;
  const parts = each(scene, (part) => placed(part, solidPart(shapes, part.kind), { opacity: 0.3 }));
  return (
    heading(0, 12, title) +
    each(shapes.objects, ({ name }, j) => {
      const [x, y] = [2 + 141 * (j % 3), 62 + 216 * Math.floor(j / 3)];
      const ground = box(-margin, -margin, wide, wide, { fill: rgb(shapes.background) });
      const votes = each(voters, (i) => voteGhost(view, i, j, { stroke_width: 1.2 }));
      const viewBox = `${-margin} ${-margin} ${wide} ${wide}`;
      const frame = { fill: "none", stroke: ACCENT, stroke_width: j === state.object ? 5 : 0 };
      const content =
        objectIcon(shapes, j, x + 13, y - 17, 26) +
        label(x + 32, y - 17, name, "start", j === state.object ? BOLD : {}) +
        tag("svg", { x, y, width: side, height: side, viewBox }, ground + parts + votes) +
        box(x, y, side, side, frame);
      return (
        choice("object", j, `Show the votes for the ${name}`, content) +
        footer(j, x, y + side + 16, side)
      );
    })
  );
}

function oneVoter(view) {
  const part = view.scene[view.state.part];
  const i = capsuleOf(view, part);
  if (i < 0) return heading(0, 12, "Choose a part that the network has found.");
  return thumbnails(view, `The ${view.shapes.parts[part.kind].name}’s six votes`, [i], () => "");
}

function allVoters(view) {
  const footer = (j, x, y, width) => bar(x, y, width, view.found.activations[j]);
  return thumbnails(
    view,
    "All votes, and each object’s presence",
    [...view.found.parts.keys()],
    footer,
  );
}

/** The votes' places in pixels, and their mean. The angles are averaged in the same way. */
function meanTable(view) {
  const { shapes, found, state } = view;
  const { mean } = iterationAt(view).objects[state.object];
  const [xs, height] = [[250, 340], rowHeight(found.parts.length, 350, 50)];
  const place = (entries) => {
    const { x, y } = inPixels(shapes, entries);
    return [fixed(x, 0), fixed(y, 0)];
  };
  const end = 66 + height * found.parts.length;
  const selected = capsuleOf(view, view.scene[state.part]);
  const title = heading(0, 12, `Where each part puts the ${shapes.objects[state.object].name}`);
  if (!found.parts.length) return title;
  return (
    title +
    titles(xs, 48, ["x", "y"]) +
    each(found.parts, ({ kind }, i) => {
      const y = 62 + height * (i + 0.5);
      return (
        (i === selected ? highlight(y, height) : "") +
        capsuleIcon(view, i, 22, y, Math.min(height - 2, 34)) +
        label(50, y, shapes.parts[kind].name) +
        cells(xs, y, place(found.votes[i][state.object]))
      );
    }) +
    rule(0, end + 2, PANEL.width, end + 2, { stroke: INK }) +
    label(6, end + 26, "Mean", "start", BOLD) +
    cells(xs, end + 26, place(mean), BOLD)
  );
}

function activationSum({ data, shapes, state }, { mass, spread, logit, activation }) {
  const { betaA, betaU, gain, prior } = data.networks.capsules.em;
  const [j, { name }] = [state.object, shapes.objects[state.object]];
  if (mass < EMPTY) {
    return (
      heading(0, 322, `The ${name} holds no part`) +
      label(0, 352, "So it has no spread to measure,") +
      label(0, 376, `and its activation rests at ${fixed(activation)}.`)
    );
  }
  const signed = (value) => `${value < 0 ? "−" : "+"} ${fixed(Math.abs(value))}`;
  const cost = `${fixed(mass)} × (ln ${fixed(spread)} ${signed(betaU[j])})`;
  const scatter = fixed(spread ** 2 - prior / mass, 3);
  const small = { font_size: 15 };
  return (
    heading(0, 302, "spread² = scatter + doubt ÷ mass") +
    label(0, 328, `${fixed(spread)}² = ${scatter} + ${prior} ÷ ${fixed(mass)}`, "start", small) +
    heading(0, 368, "activation") +
    label(0, 394, "= sigmoid(β₁ − λ × mass × (ln spread + β₂))", "start", small) +
    label(0, 418, `= sigmoid(${fixed(betaA[j])} − ${fixed(gain)} × ${cost})`, "start", small) +
    label(0, 442, `= sigmoid(${fixed(logit)}) = ${fixed(activation)}`, "start", small) +
    note(0, 468, "β₁, β₂ and λ are learned. The doubt is fixed.")
  );
}

function activationTable(view) {
  const { shapes, state } = view;
  const { objects } = iterationAt(view);
  const xs = [165, 240];
  const rows = each(objects, ({ mass, spread, activation }, j) => {
    const y = 44 + 40 * j;
    const clickable = box(0, y - 20, PANEL.width, 40, { fill: "transparent" });
    const content =
      (j === state.object ? highlight(y, 40) : clickable) +
      objectRow(view, j, y) +
      cells(xs, y, [fixed(mass), mass < EMPTY ? "–" : fixed(spread)]) +
      bar(262, y, 156, activation);
    return choice("object", j, `Show the ${shapes.objects[j].name}`, content);
  });
  const sum = state.answer ? activationSum(view, objects[state.object]) : "";
  return titles(xs, 12, ["mass", "spread"]) + note(262, 12, "activation") + rows + sum;
}

/** A cell that is filled as far as the share. */
function shareCell(x, y, height, share, withNumber) {
  const filled = (part, opacity) => {
    return box(x - 29, y - height / 2 + 2, 58 * part, height - 4, { fill: ACCENT, opacity });
  };
  return filled(1, 0.08) + filled(share, 0.5) + (withNumber ? label(x, y, fixed(share), "middle") : "");
}

function shareTable(view) {
  const { shapes, found, state } = view;
  const { assignment, objects } = iterationAt(view);
  const height = rowHeight(found.parts.length, 300, 42);
  const [top, width] = [96, 62];
  const end = top + height * found.parts.length;
  const middle = (i) => top + height * (i + 0.5);
  return (
    heading(0, 12, "Each part’s shares, which add up to 1") +
    each(found.parts, (_, i) => capsuleIcon(view, i, 19, middle(i), Math.min(height - 2, 34))) +
    note(230, end + 20, "activation", "middle") +
    each(shapes.objects, ({ name }, j) => {
      const [x, chosen, { activation }] = [44 + width * (j + 0.5), j === state.object, objects[j]];
      const frame = { fill: "transparent", stroke: INK, stroke_width: chosen ? 1.5 : 0, rx: 5 };
      const look = activation > 0.5 ? { ...BOLD, font_size: 20 } : {};
      const content =
        objectIcon(shapes, j, x, 52, 36) +
        label(x, 83, name, "middle", { font_size: 15 }) +
        each(assignment, (own, i) => shareCell(x, middle(i), height, own[j], chosen || own[j] > 0.2)) +
        label(x, end + 44, fixed(activation), "middle", look) +
        box(x - 31, 30, width, end - 28, frame);
      return choice("object", j, `Show the votes for the ${name}`, content);
    })
  );
}

/** How much of each part the chosen object holds. */
function shareBars(view) {
  const { shapes, found, state } = view;
  const { assignment, objects } = iterationAt(view);
  const { name } = shapes.objects[state.object];
  const height = rowHeight(found.parts.length, 340, 48);
  const end = 40 + height * found.parts.length;
  return (
    heading(0, 12, `The share that each part gives the ${name}`) +
    each(found.parts, (_, i) => {
      const y = 36 + height * (i + 0.5);
      const icon = capsuleIcon(view, i, 19, y, Math.min(height - 2, 36));
      return icon + bar(50, y, 366, assignment[i][state.object]);
    }) +
    heading(0, end + 26, `The ${name}’s activation`) +
    objectIcon(shapes, state.object, 19, end + 66, 36) +
    bar(50, end + 66, 366, objects[state.object].activation, ORANGE)
  );
}

function tree(view) {
  const { shapes, found } = view;
  const { assignment, objects } = found.iterations.at(-1);
  const leftToRight = (indices, pose) => indices.sort((a, b) => pose(a)[2] - pose(b)[2]);
  const tops = leftToRight(contenders(view), (j) => objects[j].mean);
  const leaves = leftToRight([...found.parts.keys()], (i) => found.parts[i].pose);
  const across = (list, item) => ((list.indexOf(item) + 0.5) * PANEL.width) / list.length;
  return (
    heading(0, 12, tops.length ? "Objects, with their activations" : "No object is active.") +
    each(tops, (j) => {
      const x = across(tops, j);
      const edges = each(leaves, (i) => {
        const share = assignment[i][j];
        const look = { stroke: partColour(shapes, found.parts[i].kind), stroke_width: 9 * share };
        return rule(x, 160, across(leaves, i), 340, look);
      });
      const name = `${shapes.objects[j].name} ${fixed(objects[j].activation)}`;
      return (
        edges +
        objectIcon(shapes, j, x, 120, 88) +
        label(x, 58, name, "middle", { ...BOLD, font_size: 19 })
      );
    }) +
    each(leaves, (i) => {
      const largest = Math.max(0, ...tops.map((j) => assignment[i][j]));
      const side = Math.min(PANEL.width / leaves.length - 4, 44);
      return (
        capsuleIcon(view, i, across(leaves, i), 356, side) +
        note(across(leaves, i), 394, fixed(largest), "middle")
      );
    }) +
    heading(0, 430, "Parts, with their largest shares")
  );
}

function promises({ data, state }) {
  const { classes, activations } = data.xRay.maps[Math.max(state.map, 0)];
  const bars =
    heading(0, 12, "AOC-Caps’s activations for this X-ray") +
    each(
      classes,
      (name, j) => label(0, 44 + 30 * j, name) + bar(110, 44 + 30 * j, 304, activations[j]),
    );
  if (!state.answer) return bars;
  let y = 146;
  const groups = each(data.support, ({ title, rows }) => {
    const drawn = note(0, (y += 36), title);
    return (
      drawn +
      each(rows, ({ name, share, chance }) => {
        y += 32;
        const x = 110 + 262 * chance;
        const tick = rule(x, y - 13, x, y + 13, { stroke: INK, stroke_width: 2.5 });
        return label(0, y, name) + bar(110, y, 304, share, AMBER) + tick;
      })
    );
  });
  const title = heading(0, 146, "Amber on true parts, where they are known");
  return bars + title + groups + note(110, y + 36, "The upright line is chance.");
}

function activations(view) {
  const target = view.shapes.objects[view.state.object].name;
  return (
    objectIcon(view.shapes, view.state.object, 85, 85, 170) +
    heading(186, 85, `The ${target} to build`) +
    activationBars(view, 200, ["Activation", view.found.activations])
  );
}

export const PANELS = {
  againstCnn,
  capsules,
  oneVoter,
  allVoters,
  meanTable,
  activationTable,
  shareBars,
  shareTable,
  tree,
  againstControl,
  promises,
  activations,
};
