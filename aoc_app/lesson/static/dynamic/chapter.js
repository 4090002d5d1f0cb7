// The chapter that runs dynamic routing and EM on the same votes.

import { number } from "../address.js";
import { group, options, player, toggle } from "../controls.js";
import { each } from "../marks.js";
import { createViewer } from "../routing/chapter.js";
import { sceneEditor } from "../routing/dragging.js";
import { MOST_PARTS } from "../routing/scene.js";
import { drawStage } from "../routing/stage.js";
import { routeByAgreement } from "./agreement.js";
import { PANELS } from "./panels.js";
import { quoted, rerun } from "./results.js";

export function createChapter(data) {
  const [look, editor] = [createViewer(data), sceneEditor(data.shapes)];
  const tools = {
    add: ({ state }) => editor.addTools(state),
    player: (view) => player(view, "Round", view.step.frames.map((_, round) => round + 1)),
    routing: ({ state }) => group("Lines:", options(state, "em", ["dynamic", "EM"])),
  };
  return {
    ...editor,
    fields: ({ show }) => ({
      scene: editor.sceneField(show.scene),
      part: number(-1, -1, MOST_PARTS - 1),
      object: number(0, 0, 0),
      em: number(0, 0, 1),
      rerun: number(0, 0, 1),
    }),
    draw(context) {
      const { state, step } = context;
      if (step.show.panel === "rerun") {
        return {
          stage: quoted(data.claim),
          panel: rerun(data.claim, state.rerun || state.answer),
          height: 280,
          tools: toggle(state, "rerun", "Show our rerun"),
        };
      }
      const view = look(context);
      view.dynamic = routeByAgreement(view.found);
      const ofDynamic = step.show.tools.includes("routing") && !state.em;
      return {
        stage: drawStage({ ...view, found: ofDynamic ? view.dynamic : view.found, least: 0.5 }),
        panel: PANELS[step.show.panel](view),
        height: step.show.panel === "presences" ? 230 : undefined,
        tools: editor.presetTools(step.show) + each(step.show.tools, (name) => tools[name](view)),
      };
    },
  };
}
