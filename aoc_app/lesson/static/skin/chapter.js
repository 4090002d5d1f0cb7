// What the chapters on skin photographs share: the stage, the brushes, and the network's runs.
//
// A chapter gives each of its figures a name, which a step's `show.figure` picks. A figure is:
//   fields                   its own state
//   switches(state)          for the network, as region-network.js describes them
//   cover(state, found)      a map to paint over, from what the network found without it
//   panel(view), tools(view), over(view)   markup; the last lies over the photograph
// Only `panel` is needed. A view is the frame's context, with `skin` (the data), `image`, `found`
// (the network's run on it), `uncovered` (without the cover) and `untouched` (without any change).

import { number } from "../address.js";
import { group, options, slider } from "../controls.js";
import { ACCENT, BOLD, ORANGE, box, choice, each, fixed, label, placed, tag } from "../marks.js";
import { bytesOf, clamp } from "../maths.js";
import { BRUSHES, NO_PAINT, SIDE, paintField, painted, paintedOver } from "./edits.js";
import { stroked, withDetail } from "./edits.js";
import { makeMap } from "./maps.js";
import { photograph } from "./pictures.js";
import { loadRegionNetwork, runRegionNetwork } from "./region-network.js";

export const PHOTO = { x: 60, size: 420 };
const ZOOM = PHOTO.size / SIDE;
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const GREEN = "#009e73";

export function photographsOf(skin) {
  return skin.photographs.map(({ pixels }) => {
    const bytes = bytesOf(pixels);
    return makeMap(SIDE, 3, (y, x, c) => bytes[3 * (y * SIDE + x) + c] / 255);
  });
}

/** Keeps the last few results, since a redraw seldom changes what the network sees. */
function remembering() {
  const kept = new Map();
  return (inputs, compute) => {
    const key = JSON.stringify(inputs);
    const result = kept.get(key) ?? compute();
    kept.delete(key);
    kept.set(key, result);
    if (kept.size > 6) kept.delete(kept.keys().next().value);
    return result;
  };
}

/** Under the photograph: its diagnosis, and the network's answer with the belief in it. */
function verdict({ skin, step, state, found, untouched }) {
  const truth = skin.photographs[state.photo].label;
  const line = (y, name, text) => {
    const content = tag("tspan", { fill_opacity: 0.75 }, name) + tag("tspan", { x: "5.4em" }, text);
    return label(0, y, content, "start", { font_size: 18, class: "verdict" });
  };
  const diagnosis = line(437, "Diagnosis", skin.classes[truth]);
  if (step.show.quiet) return diagnosis;
  const said = found.logits.indexOf(Math.max(...found.logits));
  const [before, belief] = [untouched, found].map(({ beliefs }) => fixed(beliefs[said]));
  const mark = tag("tspan", { fill: said === truth ? GREEN : ORANGE }, said === truth ? "✓" : "✗");
  const answer = tag("tspan", BOLD, `${mark} ${skin.classes[said]}`);
  const change = before === belief ? belief : `${before} → ${belief}`;
  return diagnosis + line(466, "Network", `${answer} ${change}`);
}

function detailSlider({ skin, state }) {
  const { detail } = state;
  const words = detail ? `${detail < 0 ? "blur" : "sharpen"} ${Math.abs(detail)}` : "as taken";
  const range = { min: -skin.mostDetail, max: skin.mostDetail };
  return slider(state, "detail", "Blur or sharpen", range, words);
}

export function createSkinChapter({ skin }, figures, actions = {}) {
  const [network, images] = [loadRegionNetwork(skin.network), photographsOf(skin)];
  const pitch = PHOTO.size / images.length;
  const thumbnails = images.map((image, i) => photograph(image, 3, i * pitch + 3, pitch - 6));
  const remembered = remembering();
  let cursor = null; // where the keyboard's brush is, in the photograph's pixels

  function run(photo, paint = NO_PAINT, detail = 0, switches = {}, cover = null) {
    return remembered([photo, paint, detail, switches, cover], () => {
      const edited = withDetail(painted(images[photo], paint), detail);
      const image = cover ? paintedOver(edited, cover) : edited;
      return { image, ...runRegionNetwork(network, image, switches) };
    });
  }

  function look(context) {
    const [{ state }, figure] = [context, figures[context.step.show.figure]];
    const inputs = [state.photo, state.paint, state.detail, figure.switches?.(state)];
    const [untouched, uncovered] = [run(state.photo), run(...inputs)];
    const found = run(...inputs, figure.cover?.(state, uncovered));
    return { ...context, skin, figure, untouched, uncovered, found, image: found.image };
  }

  const brushOf = ({ step, state }) => BRUSHES[step.show.brushes?.[state.brush]];

  function paintable(brush) {
    const name = "The photograph. Arrow keys move the brush. Space paints, as do Shift and arrows.";
    const named = { tabindex: 0, role: "application", aria_label: name, data_focus: "photograph" };
    const area = box(0, 0, PHOTO.size, PHOTO.size, {
      fill: "transparent",
      cursor: "crosshair",
      ...named,
    });
    const at = cursor && { cx: ZOOM * cursor.x, cy: ZOOM * cursor.y, r: ZOOM * brush.radius };
    const ring = at
      ? tag("circle", { ...at, fill: "none", stroke: "#fff", stroke_width: 2.5 })
      : "";
    return tag("g", { class: "handles" }, area + ring);
  }

  function stage(view) {
    const choices = each(thumbnails, (thumbnail, i) => {
      const ring = { fill: "none", stroke: ACCENT, stroke_width: 3, rx: 4 };
      const chosen = box(1.5, i * pitch + 1.5, pitch - 3, pitch - 3, ring);
      const name = `Photograph ${i + 1}: ${skin.classes[skin.photographs[i].label]}`;
      const content = tag("title", {}, name) + thumbnail + (i === view.state.photo ? chosen : "");
      return choice("photo", i, name, content);
    });
    const brush = brushOf(view);
    const over = tag("g", {}, view.figure.over?.(view) ?? "") + (brush ? paintable(brush) : "");
    const large = photograph(view.image, 0, 0, PHOTO.size) + over;
    return choices + placed({ x: PHOTO.x, y: 0 }, large) + verdict(view);
  }

  function tools(view) {
    const { brushes = [], detail } = view.step.show;
    const names = brushes.map((brush) => BRUSHES[brush].name);
    return (
      (names.length > 1 ? group("Brush", options(view.state, "brush", names)) : "") +
      (detail === undefined ? "" : detailSlider(view)) +
      (view.figure.tools?.(view) ?? "")
    );
  }

  return {
    actions,
    fields({ show: { photo = 0, brushes, dab, detail, figure } }) {
      const paint = dab ? stroked(NO_PAINT, BRUSHES[brushes[0]], dab, dab) : NO_PAINT;
      return {
        photo: number(photo, 0, images.length - 1),
        ...(brushes && { paint: paintField(paint), brush: number(0, 0, brushes.length - 1) }),
        ...(detail !== undefined && { detail: number(detail, -skin.mostDetail, skin.mostDetail) }),
        ...figures[figure].fields,
      };
    },

    draw(context) {
      const view = look(context);
      return { stage: stage(view), panel: view.figure.panel(view), tools: tools(view) };
    },

    drag(context, start) {
      const inPixels = ({ x, y }) => ({ x: (x - PHOTO.x) / ZOOM, y: y / ZOOM });
      let [last, { paint }] = [inPixels(start), context.state];
      if (last.x < 0 || last.x >= SIDE || last.y < 0 || last.y >= SIDE) return null;
      if (!brushOf(context)) return null;
      cursor = null;
      const follow = (pointer) => {
        const next = stroked(paint, brushOf(context), last, inPixels(pointer));
        if (next !== paint) context.update({ paint: next });
        [last, paint] = [inPixels(pointer), next];
      };
      follow(start);
      return follow;
    },

    key(context, { key, shiftKey, target }) {
      const dab = [" ", "Enter"].includes(key);
      if (target.dataset?.focus !== "photograph" || !(dab || MOVES[key])) return false;
      const [from, [dx, dy]] = [cursor ?? { x: 14.5, y: 14.5 }, MOVES[key] ?? [0, 0]];
      cursor = { x: clamp(from.x + dx, 0.5, SIDE - 0.5), y: clamp(from.y + dy, 0.5, SIDE - 0.5) };
      const { paint } = context.state;
      context.update(
        dab || shiftKey ? { paint: stroked(paint, brushOf(context), from, cursor) } : {},
      );
      return true;
    },
  };
}
