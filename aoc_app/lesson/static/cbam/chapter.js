// The chapter on CBAM. skin/chapter.js says what a figure is.

import { number } from "../address.js";
import { group, options, slider, toggle } from "../controls.js";
import { ACCENT, BOLD, INK, ORANGE, box, each, fixed, heading, label, note } from "../marks.js";
import { placed, tag } from "../marks.js";
import { PHOTO, createSkinChapter } from "../skin/chapter.js";
import { quarterOf } from "../skin/edits.js";
import { changeMap, maxOf } from "../skin/maps.js";
import { GATES, beliefs, contour, flow, gateScale, heatMap } from "../skin/pictures.js";
import { operation, outlines, rangeOf, tick } from "../skin/pictures.js";

const SHOWN = "high2"; // the one block whose spatial gate is not nearly flat
const BLOCKS = {
  high1: "High, first",
  low1: "Low, first",
  high2: "High, second",
  low2: "Low, second",
};
const FORCED = [undefined, "flat", "open", "shut"];
const QUARTERS = [undefined, "open", "shut"];
const CHANNELS = 32;
const COLUMN = 420 / CHANNELS;

/** A bar for each channel, standing on `foot`. A click picks its channel. */
function columns(values, most, foot, height, chosen, fill) {
  return each(values, (value, c) => {
    const [x, tall] = [c * COLUMN + 1, (height * value) / most];
    const track = box(x, foot - height, COLUMN - 2, height, { fill: INK, opacity: 0.07 });
    const drawn = box(x, foot - tall, COLUMN - 2, tall, { fill: c === chosen ? ORANGE : fill });
    return tag("g", { data_set: "channel", data_value: c + 1 }, track + drawn);
  });
}

function channelGate({ state, found, untouched }) {
  const [block, before, c] = [found.branches[SHOWN], untouched.branches[SHOWN], state.channel - 1];
  const [map, gate] = [block.channels[c], block.channelGate[c]];
  const pooled = (key, title, foot) => {
    const most = Math.max(...block[key], ...before[key]);
    return heading(0, foot - 56, title) + columns(block[key], most, foot, 42, c, "#8c939d");
  };
  const ticks = each(before.channelGate, (was, i) => {
    return tick(i * COLUMN + 1, 322 - 90 * was, (i + 1) * COLUMN - 1, 322 - 90 * was);
  });
  const [most, scaled] = [maxOf(map.values) || 1, changeMap(map, (value) => gate * value)];
  return (
    pooled("means", "Each channel’s mean", 66) +
    pooled("maxima", "Each channel’s maximum", 140) +
    operation(210, 174, 330, "↓  two dense layers and a sigmoid  ↓") +
    heading(0, 218, "Each channel’s gate, from 0 to 1") +
    columns(block.channelGate, 1, 322, 90, c, ACCENT) +
    (found === untouched ? "" : ticks) +
    heatMap(map, 30, 344, 112, most) +
    note(86, 470, `Channel ${state.channel}`, "middle") +
    label(210, 400, `× ${fixed(gate)} =`, "middle", { ...BOLD, font_size: 22, fill: ORANGE }) +
    heatMap(scaled, 278, 344, 112, most) +
    note(334, 470, "What passes", "middle")
  );
}

function spatialGate({ state, found }) {
  const { meanMap, maxMap, gate } = found.branches[SHOWN];
  const pooled = (key, map, x, title, toX) => {
    const drawn = tag(
      "g",
      { opacity: state[key] ? 1 : 0.4 },
      heatMap(map, x, 26, 130, maxOf(map.values)),
    );
    return (
      heading(x + 65, 10, title, "middle") +
      tag("g", { data_set: key, data_value: 1 - state[key] }, drawn) +
      flow(x + 65, 162, toX, 194, { off: !state[key] })
    );
  };
  return (
    pooled("mean", meanMap, 45, "Mean map", 160) +
    pooled("max", maxMap, 245, "Maximum map", 260) +
    operation(210, 214, 310, "a 3×3 convolution and a sigmoid") +
    flow(210, 233, 210, 257) +
    heatMap(gate, 115, 262, 190, 1, GATES) +
    gateScale(318, 262, 190) +
    heading(210, 468, `The gate: ${rangeOf(gate)}`, "middle")
  );
}

function quarter(state, found) {
  const where = QUARTERS[state.quarter];
  return where && quarterOf(found.branches[SHOWN].gate, where);
}

/** The chosen quarter, outlined and dotted. */
function quarterOutline({ state, uncovered }, size) {
  const cover = quarter(state, uncovered);
  if (!cover) return "";
  const at = (n) => fixed(((n + 0.5) * size) / cover.side);
  const dots = each([...cover.values], (chosen, i) => {
    return chosen ? `M${at(i % cover.side)} ${at(Math.floor(i / cover.side))}h0.1` : "";
  });
  return outlines([[contour(cover, 0.5, size) + dots, "#fff"]]);
}

function againstPainting(view) {
  const gate = heatMap(view.uncovered.branches[SHOWN].gate, 0, 0, 200, 1, GATES);
  return (
    heading(210, 10, "The gate, before painting", "middle") +
    placed({ x: 110, y: 26 }, gate + quarterOutline(view, 200)) +
    gateScale(322, 26, 200) +
    beliefs(view, 262, 28.5)
  );
}

function allGates({ found }) {
  const tiles = each(Object.entries(BLOCKS), ([name, title], i) => {
    const [{ gate }, x, y] = [found.branches[name], 176 * (i % 2), 26 + 232 * (i >> 1)];
    const words =
      heading(x + 82, y - 15, title, "middle") + note(x + 82, y + 180, rangeOf(gate), "middle");
    return heatMap(gate, x, y, 164, 1, GATES) + words;
  });
  return tiles + gateScale(352, 26, 164);
}

const FIGURES = {
  channelGate: {
    fields: { channel: number(1, 1, CHANNELS) },
    panel: channelGate,
    tools: ({ state }) => slider(state, "channel", "Channel", { min: 1, max: CHANNELS }),
  },
  spatialGate: {
    fields: { mean: number(0, 0, 1), max: number(0, 0, 1) },
    switches: ({ mean, max }) => ({
      gating: { [SHOWN]: { withoutMean: !mean, withoutMax: !max } },
    }),
    panel: spatialGate,
    tools({ state }) {
      return group(
        "Feed in",
        toggle(state, "mean", "Mean map") + toggle(state, "max", "Maximum map"),
      );
    },
  },
  againstPainting: {
    fields: { quarter: number(0, 0, QUARTERS.length - 1) },
    cover: quarter,
    over: (view) => quarterOutline(view, PHOTO.size),
    panel: againstPainting,
    tools({ state }) {
      return group("Paint over", options(state, "quarter", ["Nothing", "Most open", "Most shut"]));
    },
  },
  allGates: {
    fields: { forced: number(0, 0, FORCED.length - 1) },
    switches({ forced }) {
      const gating = Object.keys(BLOCKS).map((name) => [name, { forced: FORCED[forced] }]);
      return forced ? { gating: Object.fromEntries(gating) } : undefined;
    },
    panel: allGates,
    tools: ({ state }) =>
      group("Gates", options(state, "forced", ["As learned", "Flat", "Open", "Shut"])),
  },
};

export const createChapter = (data) => createSkinChapter(data, FIGURES);
