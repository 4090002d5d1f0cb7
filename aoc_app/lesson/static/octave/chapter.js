// The chapter on octave convolutions. skin/chapter.js says what a figure is.

import { number } from "../address.js";
import { group, toggle } from "../controls.js";
import { ACCENT, BOLD, INK, ORANGE, box, each, fixed, heading, label, note } from "../marks.js";
import { percent, tag } from "../marks.js";
import { createSkinChapter } from "../skin/chapter.js";
import { changeMap, maxOf, meanOf, medianOf, poolChannels, splitChannels } from "../skin/maps.js";
import { NIGHT, beliefs, cells, flow, heatMap } from "../skin/pictures.js";

const COLOURS = { high: ORANGE, low: ACCENT };
const TITLES = { high: "High branch", low: "Low branch" };
const FULL_CHANGE = 0.8; // the end of the scale on which a blur's effect is drawn
const SWITCHES = {
  noHigh: { part: "high", name: "High" },
  noLow: { part: "low", name: "Low" },
  noDown: { part: "high_to_low", name: "High→low" },
  noUp: { part: "low_to_high", name: "Low→high" },
};

const rootMeanSquare = (values) => Math.sqrt(meanOf(values.map((value) => value ** 2)));

/** At each position, how far the channels lie from their medians. */
function standingOut({ features }) {
  const usual = splitChannels(features).map(({ values }) => medianOf(values));
  const apart = changeMap(features, (value, c) => value - usual[c]);
  return poolChannels(apart, rootMeanSquare);
}

/** At each position, how far the channels have moved, as a share of their size before. */
function movement(before, now) {
  const size = rootMeanSquare(before.values);
  const moved = { ...now, values: now.values.map((value, i) => (value - before.values[i]) / size) };
  return poolChannels(moved, rootMeanSquare);
}

function movements({ found, untouched }) {
  const of = (read) => movement(read(untouched), read(found));
  const [high, low] = ["high1", "low1"].map((name) => of((run) => run.branches[name].features));
  return { stem: of((run) => run.stem), high, low };
}

/** The first convolution's maps, and the two branches made from them. `most(map)` is its scale. */
function split(maps, most) {
  const branch = (name, x) => {
    const map = maps[name];
    return (
      heatMap(map, x, 126, 196, most(map)) +
      cells(map, x, 126, 196) +
      label(x + 98, 338, TITLES[name], "middle", { ...BOLD, fill: COLOURS[name] }) +
      note(x + 98, 358, `${map.side}×${map.side}, 32 channels`, "middle")
    );
  };
  return (
    heatMap(maps.stem, 168, 0, 84, most(maps.stem)) +
    note(260, 12, "First convolution") +
    note(260, 31, "14×14, 64 channels") +
    flow(162, 62, 98, 118) +
    flow(258, 62, 322, 118) +
    note(114, 78, "convolve", "end") +
    note(306, 78, "pool, convolve") +
    branch("high", 0) +
    branch("low", 224)
  );
}

/** Two bars under a title. Each is [name, length from 0 to 1, text, colour]. */
function twoBars(title, bars) {
  const rows = each(bars, ([name, length, text, fill], i) => {
    const y = 434 + 28 * i;
    const drawn = box(128, y - 9, 180 * Math.min(length, 1), 18, { fill });
    const track = box(128, y - 9, 180, 18, { fill: INK, opacity: 0.1 });
    return label(0, y, name) + track + drawn + label(316, y, text);
  });
  return heading(0, 402, title) + rows;
}

function cost(view) {
  const { full, octave } = view.skin.multiplications;
  const row = (name, count, fill) => [name, count / full, `${fixed(count / 1e6, 1)} million`, fill];
  const bars = [row("Both at 14×14", full, "#8c939d"), row("Low at 7×7", octave, ACCENT)];
  const maps = split(movements(view), ({ values }) => maxOf(values) || 1);
  return maps + twoBars("Multiplications in the whole layer", bars);
}

function change(view) {
  const maps = movements(view);
  const bars = ["high", "low"].map((name) => {
    const share = rootMeanSquare(maps[name].values);
    return [TITLES[name], share / FULL_CHANGE, percent(share), COLOURS[name]];
  });
  return split(maps, () => FULL_CHANGE) + twoBars("How much its numbers have changed", bars);
}

/** Both branches before and after the exchange. A click on a part switches it. */
function exchange({ state, found, untouched }) {
  const most = (name) => maxOf(standingOut(untouched.branches[name]).values);
  const clickable = (key, content) =>
    tag("g", { data_set: key, data_value: 1 - state[key] }, content);
  const branch = (name, key, x) => {
    const off = state[key];
    const tile = (stage, y) => {
      const map = standingOut(found.branches[name + stage]);
      if (!off) return heatMap(map, x, y, 130, most(name + stage));
      return (
        box(x, y, 130, 130, { fill: NIGHT }) +
        label(x + 65, y + 65, "off", "middle", { fill: "#fff" })
      );
    };
    const colour = COLOURS[name];
    return (
      label(x + 65, 10, TITLES[name], "middle", { ...BOLD, fill: colour }) +
      clickable(key, tile(1, 26) + tile(2, 272)) +
      flow(x + 65, 162, x + 65, 266, { off, colour }) +
      flow(x + 65, 408, name === "high" ? 170 : 250, 446, { off, colour })
    );
  };
  const crossing = (key, from, to, source, colour) => {
    const grip = tag("path", {
      d: `M${from} 162L${to} 266`,
      stroke: "transparent",
      stroke_width: 26,
    });
    return clickable(
      key,
      grip + flow(from, 162, to, 266, { off: state[key] || state[source], colour }),
    );
  };
  return (
    branch("high", "noHigh", 10) +
    branch("low", "noLow", 280) +
    crossing("noDown", 130, 290, "noHigh", COLOURS.high) +
    crossing("noUp", 290, 130, "noLow", COLOURS.low) +
    note(148, 268, "enlarge") +
    note(272, 268, "pool", "end") +
    label(210, 464, "Added together, and passed on", "middle")
  );
}

const FIGURES = {
  cost: { panel: cost },
  change: { panel: change },
  exchange: {
    fields: Object.fromEntries(Object.keys(SWITCHES).map((key) => [key, number(0, 0, 1)])),
    switches(state) {
      const off = Object.keys(SWITCHES).flatMap((key) => (state[key] ? SWITCHES[key].part : []));
      return off.length ? { off } : undefined;
    },
    panel: exchange,
    tools({ state }) {
      const toggles = each(Object.entries(SWITCHES), ([key, { name }]) => toggle(state, key, name));
      return group("Off:", toggles);
    },
  },
  beliefs: { panel: (view) => beliefs(view, 40, 48) },
};

export const createChapter = (data) => createSkinChapter(data, FIGURES);
