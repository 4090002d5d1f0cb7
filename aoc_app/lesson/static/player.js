// Gliding between a step's frames, and playing through them.

import { clamp, mix } from "./maths.js";

const GLIDE_MS = 900; // from one frame to the next
const HOLD_MS = 900; // on each frame while playing

/** `arrive(frame)` is called as a glide begins, and `draw()` whenever `shown` or `playing` changes. */
export function createPlayer(arrive, draw) {
  let animation;
  const player = {
    shown: 0, // fractional during a glide
    playing: false,

    jump(frame) {
      cancelAnimationFrame(animation);
      Object.assign(player, { shown: frame, playing: false });
    },

    /** Glides to `frame`, and then on through each frame up to `last`. */
    glide(frame, last = frame) {
      cancelAnimationFrame(animation);
      const [from, start] = [player.shown, performance.now()];
      const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
      const tick = (now) => {
        const share = still ? 1 : clamp((now - start) / GLIDE_MS, 0, 1);
        const before = player.shown;
        player.shown = share < 1 ? mix(from, frame, share * share * (3 - 2 * share)) : frame;
        if (player.shown !== before) draw();
        if (frame < last && now - start > GLIDE_MS + HOLD_MS) player.glide(frame + 1, last);
        else if (frame < last || share < 1) animation = requestAnimationFrame(tick);
      };
      player.playing = frame < last;
      arrive(frame);
      animation = requestAnimationFrame(tick);
    },
  };
  return player;
}
