// The chapter on a real lesion. skin/chapter.js says what a figure is.

import { number } from "../address.js";
import { button, player } from "../controls.js";
import { ACCENT, BOLD, INK, ORANGE, box, each, fixed, label, note } from "../marks.js";
import { percent, placed, rule, tag } from "../marks.js";
import { clamp, mix, sum } from "../maths.js";
import { PHOTO, createSkinChapter } from "../skin/chapter.js";
import { withInkLine } from "../skin/edits.js";
import { changeMap, double, meanOf } from "../skin/maps.js";
import { NIGHT, beliefs, contour, outlines, photograph } from "../skin/pictures.js";

const SKIN = [0, 1, 3];
const KINDS = { Skin: SKIN, Lesion: [2, 4], "Spare, for rare colours": [5, 6] };
const ORDER = Object.values(KINDS).flat();
const [CONTRAST, RADIUS] = [3, 5]; // the two entries of a pose that are plotted
const [MELANOMA, MOLE] = [4, 5];
const LEAD = 0.12; // an outline lies this far inside its region, so that two neighbours both show

const winnerAt = (maps, at) => {
  const shares = maps.map(({ values }) => values[at]);
  return shares.indexOf(Math.max(...shares));
};
const swatch = (cx, cy, fill) => tag("circle", { cx, cy, r: 6, fill, stroke: NIGHT });

/** Where each region that is not skin, or `only` one, is ahead of all others. */
function regionOutlines({ regions }, maps, only = -1) {
  const fine = maps.map((map) => double(double(map)));
  const lines = fine.flatMap((own, j) => {
    if (only < 0 ? SKIN.includes(j) : j !== only) return [];
    const others = fine.filter((other) => other !== own);
    const lead = changeMap(own, (share, _, at) => {
      return share - others.reduce((most, { values }) => Math.max(most, values[at]), 0);
    });
    return [[contour(lead, LEAD, PHOTO.size), regions[j].colour]];
  });
  return outlines(lines);
}

const outlined = ({ skin, found }) => regionOutlines(skin, found.maps);

/** The photograph, kept only as far as it belongs to each region. */
function cutOuts({ skin, image, found }) {
  return each(Object.entries(KINDS), ([kind, regions], row) => {
    const top = 24 + 161 * row;
    const tiles = each(regions, (j, column) => {
      const [x, shares, { name, colour }] = [[0, 156, 290][column], double(found.maps[j]), skin.regions[j]];
      const kept = changeMap(image, (value, _, at) => mix(0.09, value, shares.values[at]));
      return (
        photograph(kept, x + 2, top, 106) +
        box(x + 2, top, 106, 106, { fill: "none", stroke: colour, stroke_width: 3 }) +
        label(x + 103, top + 94, percent(meanOf(shares.values)), "end", {
          font_size: 15,
          fill: "#fff",
          stroke: NIGHT,
          stroke_width: 3,
          paint_order: "stroke",
          ...BOLD,
        }) +
        label(x, top + 120, name, "start", { font_size: 15 })
      );
    });
    return label(0, top - 14, kind, "start", { font_weight: 600 }) + tiles;
  });
}

/** The regions' maps and Gaussians, on the way from one round to the next. */
function roundAt({ found, frame }) {
  const [from, to] = [Math.floor, Math.ceil].map((whole) => found.rounds[whole(frame)]);
  const between = (read) => read(from).map((value, i) => mix(value, read(to)[i], frame % 1));
  return {
    maps: from.maps.map((map, j) => ({ ...map, values: between(({ maps }) => maps[j].values) })),
    regions: from.regions.map((_, j) => ({
      mean: between(({ regions }) => regions[j].mean),
      spread: between(({ regions }) => regions[j].variance.map(Math.sqrt)),
    })),
  };
}

/** Each position's pose as a dot, and each region's Gaussian as an oval. */
function poseSpace(view) {
  const [{ skin, found }, { maps, regions }] = [view, roundAt(view)];
  const [width, height] = [394, 372];
  const [perX, perY] = [width / 10, height / 5.6];
  const place = (pose) => ({ cx: (pose[CONTRAST] + 4) * perX, cy: (2.6 - pose[RADIUS]) * perY });
  const winners = found.rounds.flatMap((round) =>
    found.poses.map((_, at) => winnerAt(round.maps, at)),
  );
  const used = ORDER.filter((j) => winners.includes(j));
  const ovals = each(used, (j) => {
    const [{ mean, spread }, { colour }] = [regions[j], skin.regions[j]];
    const size = { rx: 2 * spread[CONTRAST] * perX, ry: 2 * spread[RADIUS] * perY };
    const look = { fill: colour, fill_opacity: 0.1, stroke: colour, stroke_width: 2 };
    return tag("ellipse", { ...place(mean), ...size, ...look });
  });
  const dots = each(found.poses, (pose, at) => {
    const [{ cx, cy }, fill] = [place(pose), skin.regions[winnerAt(maps, at)].colour];
    return tag("circle", { cx: clamp(cx, 4, width - 4), cy, r: 3.6, fill, stroke: NIGHT });
  });
  const key = each(used, (j, i) => {
    const [x, y] = [33 + 190 * (i % 2), 412 + 20 * (i >> 1)];
    const { name, colour } = skin.regions[j];
    return swatch(x, y, colour) + label(x + 11, y, name, "start", { font_size: 15 });
  });
  const plot = box(0, 0, width, height, { fill: NIGHT, rx: 6 }) + ovals + dots;
  const upward = note(
    0,
    0,
    "← at the centre        at the edge →".replaceAll("  ", "&#8195;"),
    "middle",
  );
  return (
    tag("svg", { x: 26, width, height }, plot) +
    placed({ x: 10, y: height / 2, turn: -90 }, upward) +
    note(26, height + 15, "← paler") +
    note(420, height + 15, "darker than the skin →", "end") +
    key
  );
}

/** The diagnosis is set against a mole, and a mole against melanoma. */
function rivals({ skin, state }) {
  const truth = skin.photographs[state.photo].label;
  return [truth === MOLE ? MELANOMA : truth, MOLE];
}

/** Each region's evidence for one class over the other, laid end to end. */
function waterfall(view) {
  const { skin, state, found, uncovered } = view;
  const [one, other] = rivals(view);
  const margin = (scores) => scores[one] - scores[other];
  const terms = [skin.network.evidence.bias, ...ORDER.map((j) => uncovered.evidence[j])].map(
    margin,
  );
  const ends = terms.map((_, i) => sum(terms.slice(0, i + 1)));
  const totals = [["Sum", ends.at(-1)]];
  if (state.region >= 0) {
    totals.push(["Sum without it", ends.at(-1) - margin(uncovered.evidence[state.region])]);
    totals.push(["Painted over", margin(found.logits)]);
  }
  const reach = [-1, 1, ...ends, ...totals.map(([, total]) => total)];
  const [least, most] = [Math.min(...reach), Math.max(...reach)];
  const x = (value) => 172 + (194 * (value - least)) / (most - least);

  const row = (y, name, from, to, { hollow = false, look = {} } = {}) => {
    const colour = to > from ? ORANGE : ACCENT;
    const fill = { fill: colour, fill_opacity: hollow ? 0.1 : 1, stroke: colour };
    const value = fixed(to - from, 1).replace("-", "−");
    return (
      label(26, y, name, "start", { font_size: 15, ...look }) +
      box(Math.min(x(from), x(to)), y - 11, Math.abs(x(to) - x(from)), 22, fill) +
      label(414, y, to - from >= 0.05 ? `+${value}` : value, "end", look)
    );
  };
  const rows = each(terms, (term, i) => {
    const [y, j] = [66 + 37 * i, ORDER[i - 1]];
    const joint = rule(x(ends[i]), y + 11, x(ends[i]), y + (i < ORDER.length ? 26 : 42));
    if (!i) return row(y, "Bias", 0, term) + joint;
    const [{ name, colour }, hollow] = [skin.regions[j], j === state.region];
    const plate = box(0, y - 17, 420, 34, { rx: 6, fill: INK, opacity: hollow ? 0.16 : 0.045 });
    const content =
      plate + swatch(13, y, colour) + row(y, name, ends[i] - term, ends[i], { hollow });
    const named = {
      role: "button",
      tabindex: 0,
      aria_label: `Paint over: ${name}`,
      aria_pressed: hollow,
    };
    const picks = { data_set: "region", data_value: hollow ? -1 : j, data_focus: `region${j}` };
    return tag("g", { ...named, ...picks }, content) + joint;
  });
  return (
    label(130, 22, `← ${skin.classes[other]}`, "start", { ...BOLD, fill: ACCENT }) +
    label(414, 22, `${skin.classes[one]} →`, "end", { ...BOLD, fill: ORANGE }) +
    rows +
    rule(x(0), 44, x(0), 360 + 37 * totals.length, {
      stroke: INK,
      opacity: 0.5,
      pointer_events: "none",
    }) +
    each(totals, ([name, total], i) => row(378 + 37 * i, name, 0, total, { look: BOLD }))
  );
}

/** A click on the photograph picks the region that wins there. */
function regionTargets({ state, uncovered: { maps } }) {
  const [{ side }, cell] = [maps[0], PHOTO.size / maps[0].side];
  const paths = maps.map(() => "");
  maps[0].values.forEach((_, at) => {
    const corner = `${cell * (at % side)} ${cell * Math.floor(at / side)}`;
    paths[winnerAt(maps, at)] += `M${corner}h${cell}v${cell}h-${cell}Z`;
  });
  return each(paths, (d, j) => {
    const picks = { data_set: "region", data_value: j === state.region ? -1 : j };
    return tag("path", { d, fill: "transparent", class: "handles", ...picks });
  });
}

const FIGURES = {
  cutOuts: { over: outlined, panel: cutOuts },
  poseSpace: {
    over: (view) => regionOutlines(view.skin, roundAt(view).maps),
    panel: poseSpace,
    tools: (view) => player(view, "Round", [1, 2, 3]),
  },
  waterfall: {
    fields: { region: number(-1, -1, ORDER.length - 1) },
    cover: ({ region }, { maps }) => maps[region],
    over(view) {
      return (
        regionOutlines(view.skin, view.uncovered.maps, view.state.region) + regionTargets(view)
      );
    },
    panel: waterfall,
  },
  ink: {
    panel: (view) => beliefs(view, 40, 48),
    tools: () => button("inkLine", "Add an ink line"),
  },
};

const ACTIONS = { inkLine: ({ state, update }) => update({ paint: withInkLine(state.paint) }) };

export const createChapter = (data) => createSkinChapter(data, FIGURES, ACTIONS);
