// The chapter on a rare class: a threshold and a prevalence, over real validation scores.

import { number } from "../address.js";
import { slider } from "../controls.js";
import { linear } from "../maths.js";
import { outcomes } from "./counts.js";
import { ENDS, HEIGHTS, PANELS, THRESHOLDS, across, asProbability } from "./pictures.js";
import { crowd, heaps } from "./pictures.js";

const PREVALENCES = { min: 1, max: 50, step: 1 }; // in percent
const within = (start, { min, max, step }) => number(start, min, max, step);
const isCrowd = (step) => step.show.panel === "precision";

export function createChapter({ scores }) {
  const [ill, well] = [scores.positive.length, scores.negative.length];
  const toThreshold = linear(ENDS, [THRESHOLDS.min, THRESHOLDS.max]);
  return {
    fields: ({ show }) => ({
      threshold: within(show.threshold, THRESHOLDS),
      prevalence: within(Math.round((100 * ill) / (ill + well)), PREVALENCES),
    }),
    draw({ step, state }) {
      const { threshold, prevalence } = state;
      const now = outcomes(scores, threshold, isCrowd(step) && prevalence / 100);
      const rarity = slider(state, "prevalence", "Prevalence", PREVALENCES, `${prevalence}%`);
      return {
        stage: isCrowd(step) ? crowd(now) : heaps(scores, state, now),
        panel: PANELS[step.show.panel](scores, now),
        height: HEIGHTS[step.show.panel],
        tools:
          (isCrowd(step) ? rarity : "") +
          slider(state, "threshold", "Threshold", THRESHOLDS, asProbability(threshold)),
      };
    },
    drag({ step, state, update }, start) {
      // A finger away from the threshold scrolls the page.
      if (isCrowd(step) || (start.touch && Math.abs(start.x - across(state.threshold)) > 40)) {
        return null;
      }
      const { read } = within(0, THRESHOLDS);
      const follow = ({ x }) => update({ threshold: read(String(toThreshold(x))) });
      follow(start);
      return follow;
    },
  };
}
