// The controls under the stage, as HTML. They are drawn again with every change of the state.

import { each, tag } from "./marks.js";

/** Calls the chapter's action of this name, with `more.data_value`. */
export const button = (act, content, more = {}) => {
  return tag("button", { data_act: act, ...more }, content);
};

export const group = (name, content) => tag("span", { role: "group" }, `${name} ${content}`);

/** Buttons that set `state[key]` to their place in `names`, counted from `first`. */
export function options(state, key, names, first = 0) {
  return each(names, (name, i) => {
    const pressed = state[key] === first + i;
    return tag("button", { data_set: key, data_value: first + i, aria_pressed: pressed }, name);
  });
}

/** A button that switches `state[key]` between 0 and 1. */
export function toggle(state, key, name) {
  const pressed = Boolean(state[key]);
  return tag("button", { data_set: key, data_value: 1 - pressed, aria_pressed: pressed }, name);
}

/** `range` is { min, max, step }, and `shown` the value in words. */
export function slider(state, key, name, range, shown = state[key]) {
  const kept = { value: state[key], data_input: key, aria_valuetext: shown };
  const input = tag("input", { type: "range", ...range, ...kept }).replace("</input>", "");
  return tag("label", {}, `${name} ${input}${tag("output", {}, shown)}`);
}

/** Play or Pause, and a button for each of the step's frames. */
export function player({ state, playing }, title, names) {
  const buttons = each(names, (name, frame) => {
    return button("frame", name, { data_value: frame, aria_pressed: state.frame === frame });
  });
  const play = button("play", playing ? "Pause" : "Play", { class: "primary play" });
  return play + group(title, buttons);
}
