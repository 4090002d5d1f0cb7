// Moving, turning, adding and removing parts, with a mouse, a finger or the keyboard.

import { button, group } from "../controls.js";
import { STAGE, each, tag } from "../marks.js";
import { degrees } from "../maths.js";
import { MOST_PARTS, decodeScene, encodeScene, strayPart, tidy, wrapTurn } from "./scene.js";
import { partIcon } from "./shapes.js";

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_TURN = 10;

/** How far the pointer has gone round `centre` since `start`. */
function swept(centre, start, now) {
  const bearing = ({ x, y }) => degrees(y - centre.y, x - centre.x);
  return bearing(now) - bearing(start);
}

/** The members of a chapter whose state has a `scene` and a selected `part`. */
export function sceneEditor(shapes) {
  const inScene = ({ x, y }) => ({ x: (x * shapes.size) / STAGE, y: (y * shapes.size) / STAGE });

  function change({ state: { scene }, update }, index, changes) {
    const moved = tidy(shapes, { ...scene[index], ...changes });
    update({ part: index, scene: scene.map((part, i) => (i === index ? moved : part)) });
  }

  function remove({ state: { scene }, update }, index) {
    update({ scene: scene.filter((_, i) => i !== index), part: -1 });
  }

  function turnAll({ state, update }, start) {
    const centre = { x: STAGE / 2, y: STAGE / 2 };
    // A finger beside the object scrolls the page.
    if (start.touch && Math.hypot(start.x - centre.x, start.y - centre.y) > STAGE / 3) return null;
    return (now) => update({ turn: wrapTurn(state.turn + swept(centre, start, now)) });
  }

  return {
    sceneField: (start) => ({ start, write: encodeScene, read: (text) => decodeScene(shapes, text) }),

    addTools({ scene, part }) {
      const full = scene.length >= MOST_PARTS ? "" : undefined;
      const buttons = each(shapes.parts, ({ name }, kind) => {
        const icon = tag("svg", { viewBox: "0 0 26 26" }, partIcon(shapes, kind, 13, 13));
        const named = { title: `Add a ${name}`, aria_label: `Add a ${name}` };
        return button("add", icon, { class: "icon", data_value: kind, disabled: full, ...named });
      });
      const none = scene[part] ? undefined : "";
      return group("Add", buttons) + button("remove", "Remove", { disabled: none });
    },

    presetTools: ({ presets }) => {
      return each(presets, ({ name }, preset) => button("preset", name, { data_value: preset }));
    },

    actions: {
      preset: ({ step, update }, i) => update({ scene: step.show.presets[i].scene, part: -1 }),
      remove: (context) => remove(context, context.state.part),
      add({ state: { scene }, update }, kind) {
        update({ scene: [...scene, strayPart(shapes, scene, kind)], part: scene.length });
      },
    },

    drag(context, pointer) {
      if (context.step.show.tools.includes("turn")) return turnAll(context, pointer);
      const { part: grabbed, knob } = pointer.target.closest(".grab")?.dataset ?? {};
      const [index, start] = [Number(knob ?? grabbed), inScene(pointer)];
      const part = context.state.scene[index];
      if (!part) return null;
      context.update({ part: index });
      return (moved) => {
        const now = inScene(moved);
        const place = { x: part.x + now.x - start.x, y: part.y + now.y - start.y };
        change(context, index, knob ? { turn: part.turn + swept(part, start, now) } : place);
      };
    },

    key(context, { key, shiftKey, target }) {
      const focused = Number(target.dataset?.part);
      const { scene, part: selected } = context.state;
      const [part, move] = [scene[focused], MOVES[key]];
      if (["Delete", "Backspace"].includes(key) && (part || scene[selected])) {
        remove(context, part ? focused : selected);
      } else if (!part) return false;
      else if (key === "Escape") target.blur();
      else if (["Enter", " "].includes(key)) context.update({ part: focused });
      else if (!move) return false;
      else if (shiftKey) change(context, focused, { turn: part.turn + KEY_TURN * (move[0] + move[1]) });
      else change(context, focused, { x: part.x + move[0], y: part.y + move[1] });
      return true;
    },
  };
}
