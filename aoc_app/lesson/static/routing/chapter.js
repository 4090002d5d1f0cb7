// The chapter on routing by agreement, and the playground. lesson.js says what a chapter is.

import { number } from "../address.js";
import { group, options, player, slider } from "../controls.js";
import { each } from "../marks.js";
import { sceneEditor } from "./dragging.js";
import { loadNetwork, runNetwork } from "./network.js";
import { PANELS } from "./panels.js";
import { MOST_PARTS, encodeScene, render, turnAboutCentre } from "./scene.js";
import { drawStage } from "./stage.js";

/** Gives the view that stage.js describes. A scene is rendered and run only when it changes. */
export function createViewer(data) {
  const { shapes } = data;
  const networks = {};
  let seen = {};
  return (context) => {
    const scene = turnAboutCentre(shapes, context.state.scene, context.state.turn ?? 0);
    if (seen.key !== encodeScene(scene)) {
      seen = { key: encodeScene(scene), pixels: render(shapes, scene), by: {} };
    }
    const { pixels, by } = seen;
    const run = (name) => {
      return (by[name] ??= runNetwork((networks[name] ??= loadNetwork(data.networks[name])), pixels));
    };
    return { ...context, data, shapes, scene, pixels, run, found: run("capsules") };
  };
}

export function createChapter(data) {
  const { shapes, xRay } = data;
  const [look, editor] = [createViewer(data), sceneEditor(shapes)];
  const tools = {
    turn: ({ state }) => slider(state, "turn", "Turn", { min: -180, max: 180 }, `${state.turn}°`),
    add: ({ state }) => editor.addTools(state),
    player(view) {
      const rounds = view.found.iterations.map((_, round) => round + 1);
      return player(view, "Round", [...rounds, "Result"]);
    },
    maps({ state }) {
      return group("Map", options(state, "map", ["none", ...xRay.maps.map(({ name }) => name)], -1));
    },
  };
  return {
    ...editor,
    fields: ({ show: { scene, start }, frames }) => ({
      scene: editor.sceneField(scene),
      turn: number(0, -180, 180),
      frame: number(start.frame ?? 0, 0, Math.max(frames.length - 1, 0)),
      object: number(start.object ?? 0, 0, shapes.objects.length - 1),
      part: number(start.part ?? -1, -1, MOST_PARTS - 1),
      map: number(0, -1, xRay.maps.length - 1),
    }),
    draw(context) {
      const [view, { show }] = [look(context), context.step];
      return {
        stage: drawStage(view),
        panel: PANELS[show.panel](view),
        tools: each(show.tools, (name) => tools[name](view)) + editor.presetTools(show),
        caption: show.tools.includes("maps") ? xRay.maps[view.state.map]?.caption : undefined,
      };
    },
  };
}
