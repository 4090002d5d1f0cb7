// The two routings side by side. A view is that of routing/stage.js, with `dynamic` beside `found`.

import { ACCENT, INK, ORANGE, PANEL, arrow, bar, box, each, fixed, heading } from "../marks.js";
import { label, note, rgb, rule, tag } from "../marks.js";
import { dot, mix } from "../maths.js";
import { activationBars } from "../routing/panels.js";
import { objectIcon, partColour } from "../routing/shapes.js";
import { spreadRing, voteArrows } from "../routing/stage.js";
import { scaled, weightedSum } from "./agreement.js";

const [HOUSE, FISH] = [0, 2];
const UNIT = 42; // of an arrow of length one
const length = (vector) => Math.sqrt(dot(vector, vector));

/** An object's votes and their sum. The sum points right, and each vote keeps its length and its
 * angle to the sum. Which side it lies on is that of a plane through the sum. */
function fan({ shapes, dynamic }, j, round, top, height) {
  const [from, to] = [Math.floor, Math.ceil].map((f) => dynamic.iterations[f(round)].assignment);
  const shares = from.map((own, i) => mix(own[j], to[i][j], round % 1));
  const votes = dynamic.votes.map((own) => own[j]);
  const total = weightedSum(votes, shares);
  const along = scaled(total, 1 / (length(total) || 1));
  const rests = votes.map((vote) => weightedSum([vote, along], [1, -dot(vote, along)]));
  const [x, y] = [88, height / 2];
  const arrows = each(votes, (vote, i) => {
    const aside = (dot(rests[i], rests[0]) < 0 ? 1 : -1) * length(rests[i]);
    const colour = partColour(shapes, dynamic.parts[i].kind);
    const look = { opacity: Math.min(0.3 + 3 * shares[i], 1) };
    return arrow(x, y, x + UNIT * dot(vote, along), y + UNIT * aside, colour, 3, look);
  });
  const content =
    box(0, 0, PANEL.width, height, { fill: rgb(shapes.background), rx: 6 }) +
    arrow(x, y, x + UNIT * length(total), y, "#fff", 9, { opacity: 0.85 }) +
    arrows +
    label(PANEL.width - 10, height - 16, `length of the sum: ${fixed(length(total), 1)}`, "end", {
      fill: "#fff",
      font_size: 15,
    });
  return tag("svg", { y: top, width: PANEL.width, height }, content);
}

function sums(view) {
  const { shapes, dynamic, frame } = view;
  return each([HOUSE, FISH], (j, k) => {
    const top = 244 * k;
    const { activation } = dynamic.iterations[Math.round(frame)].objects[j];
    return (
      objectIcon(shapes, j, 15, top + 15) +
      heading(38, top + 15, shapes.objects[j].name) +
      note(206, top + 15, "presence", "end") +
      bar(214, top + 15, 206, activation, ORANGE) +
      fan(view, j, frame, top + 36, 196)
    );
  });
}

function questions(view) {
  const { shapes, found, dynamic } = view;
  const first = { ...view, frame: 0 };
  const { spread } = found.iterations[0].objects[HOUSE];
  const verdict = (y, value, colour) => label(0, y, "house") + bar(64, y, 356, value, colour);
  const window = { y: 276, width: PANEL.width, height: 168 };
  const votes = tag("svg", { ...window, viewBox: "0 0 48 48" }, voteArrows(first, 2) + spreadRing(first));
  const white = { fill: "#fff", font_size: 15 };
  return (
    heading(0, 12, "Dynamic: do they point the same way?") +
    fan(view, HOUSE, dynamic.iterations.length - 1, 30, 168) +
    verdict(216, dynamic.activations[HOUSE], ORANGE) +
    rule(0, 239, PANEL.width, 239, { stroke: INK, opacity: 0.15 }) +
    heading(0, 258, "EM: do they lie close together?") +
    tag("rect", { ...window, fill: rgb(shapes.background), rx: 6 }) +
    votes +
    label(PANEL.width - 10, 428, found.parts.length ? `spread: ${fixed(spread)}` : "", "end", white) +
    verdict(462, found.activations[HOUSE], ACCENT)
  );
}

function presences(view) {
  const dynamic = ["Dynamic", view.dynamic.activations, ORANGE];
  return activationBars(view, 0, dynamic, ["EM", view.found.activations]);
}

export const PANELS = { sums, questions, presences };
