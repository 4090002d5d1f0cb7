// The frame of the course: its steps, their state, and the controls. The app and the file mount it.
//
// A chapter is what `createChapter(data)` of its `chapter.js` returns:
//   fields(step)             the step's state, as fields of address.js by name
//   draw(context)            { stage, panel, tools }, as markup; maybe a `caption`, and the
//                            `height` of a panel that is shorter than the stage
//   actions                  by name, each (context, value), for the buttons of controls.js
//   drag(context, start)     a function that follows the pointer on the stage, or null
//   key(context, event)      true if it has used the key
// The last three may be left out. `context` is { step, state, frame, playing, update }, where
// `update(changes)` changes the state and redraws, and `frame` is fractional during a glide. A
// pointer is { x, y } in the stage's units, and `start` also has `target` and `touch`.

import { createAddress, number } from "./address.js";
import { button } from "./controls.js";
import { PANEL, STAGE } from "./marks.js";
import { morph } from "./morph.js";
import { createPlayer } from "./player.js";
import { createSight } from "./sight.js";
import { credits, navigation, pageLink, task } from "./words.js";
import { copyPicture, create, save } from "../../figures/save.js";

const STEP_KEYS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };
const GAP = 24; // between the stage and the panel of a saved figure

/** `course` is what lesson/page.py gives, and `makers` each chapter's `createChapter` by name.
 * Returns a function that takes the lesson down. */
export function mountLesson(root, course, makers, { inApp = false, playground = false } = {}) {
  const { chapters, data } = course;
  const places = playground
    ? [{ chapter: chapters[0], step: chapters[0].playground }]
    : chapters.flatMap((chapter) => {
        return chapter.steps.map((step, i) => ({ chapter, step, number: i + 1 }));
      });
  const find = (selector) => root.querySelector(selector);
  const [stage, panel] = [find(".stage"), find(".panel")];
  const address = createAddress(inApp ? "search" : "hash", (key) => {
    return /^(chapter|step|[A-Za-z]+(-[a-z]+)?\d+)$/.test(key);
  });
  const player = createPlayer((frame) => update({ frame }), draw);
  const sight = createSight(stage, panel);
  const made = {};
  let at, step, chapter, fields, state, caption, saving, follow;

  const context = () => ({ step, state, frame: player.shown, playing: player.playing, update });

  function draw() {
    const focused = root.getRootNode().activeElement;
    const name = focused?.dataset?.focus;
    const drawn = chapter.draw(context());
    caption = drawn.caption ?? step.frames[state.frame] ?? step.caption;
    const { height = PANEL.height } = drawn;
    root.style.setProperty("--tall", height);
    root.classList.toggle("short", height < PANEL.height);
    panel.setAttribute("viewBox", `0 0 ${PANEL.width} ${height}`);
    morph(stage, drawn.stage);
    morph(panel, drawn.panel);
    morph(find(".tools"), (drawn.tools ?? "") + button("reset", "Reset"));
    morph(find(".try"), task(step, state));
    find(".caption").textContent = caption;
    if (name) find(`[data-focus="${name}"]`)?.focus({ preventScroll: true });
  }

  function saveNow() {
    clearTimeout(saving);
    if (saving) address.save(step.id, fields, state);
    saving = null;
  }

  function update(changes) {
    state = { ...state, ...changes };
    draw();
    // Browsers limit how often the address may change, so a drag is written when it pauses.
    clearTimeout(saving);
    saving = setTimeout(saveNow, 150);
  }

  function placeInAddress() {
    const named = chapters.find(({ name }) => name === address.get("chapter")) ?? chapters[0];
    const wanted = number(1, 1, named.steps.length).read(address.get("step") ?? "") ?? 1;
    return places.findIndex((place) => place.chapter === named && place.number === wanted);
  }

  function open() {
    clearTimeout(saving);
    saving = follow = null;
    at = playground ? 0 : placeInAddress();
    const place = places[at];
    step = place.step;
    chapter = made[place.chapter.name] ??= makers[place.chapter.name](data);
    fields = {
      answer: number(0, 0, 1),
      guess: number(-1, -1, step.choices.length - 1),
      frame: number(0, 0, Math.max(step.frames.length - 1, 0)),
      ...chapter.fields(step),
    };
    state = address.load(step.id, fields);
    player.jump(state.frame);
    find("h1").textContent = playground ? step.title : `${place.number}. ${step.title}`;
    find(".text").innerHTML = step.text;
    find(".hint").textContent = step.hint;
    find(".credit").textContent = step.credit;
    find(".page").innerHTML = pageLink(place.chapter, inApp);
    if (!playground) {
      const drawn = navigation(places, at);
      morph(find(".chapters"), drawn.chapters);
      morph(find(".moves"), drawn.steps);
      find("select").value = at;
    }
    draw();
  }

  function goTo(wanted) {
    if (wanted === at || !places[wanted]) return;
    saveNow();
    const place = places[wanted];
    address.goTo(place.chapter === chapters[0] ? null : place.chapter.name, place.number);
    open();
    if (root.getBoundingClientRect().top < 0) root.scrollIntoView();
  }

  function saveFigure(format) {
    const [left, right] = [stage, panel].map(copyPicture);
    const beside = create("g", { transform: `translate(${STAGE + GAP} 0)` }, ...right.layers);
    const both = create("g", {}, ...left.layers, beside);
    for (const handles of both.querySelectorAll(".handles")) handles.remove();
    const figure = { width: STAGE + GAP + PANEL.width, height: STAGE, layers: [both] };
    const name = `lesson-${step.id}`.replace("--", "-");
    save(figure, [caption, step.credit], getComputedStyle(panel), name, format);
  }

  const actions = {
    go: goTo,
    answer: () => update({ answer: 1 - state.answer }),
    frame: (frame) => player.glide(frame),
    play() {
      const last = step.frames.length - 1;
      if (player.playing) return player.glide(state.frame);
      if (state.frame === last) player.jump(0);
      player.glide(state.frame === last || !state.frame ? 0 : state.frame + 1, last);
    },
    reset() {
      const starts = Object.entries(fields).map(([key, { start }]) => [key, start]);
      player.jump(fields.frame.start);
      update({ ...Object.fromEntries(starts), answer: state.answer, guess: state.guess });
    },
    async link(_, pressed) {
      saveNow();
      const url = new URL(location);
      // A link with no step would open where its reader last was.
      if (inApp && !address.get("step")) url.searchParams.set("step", 1);
      // The clipboard is closed to pages that a classroom's server sends over plain HTTP.
      if (!navigator.clipboard) return prompt("A link to what you see:", url);
      await navigator.clipboard.writeText(url);
      pressed.textContent = "Copied";
      setTimeout(() => (pressed.textContent = "Copy link"), 1500);
    },
    svg: () => saveFigure("svg"),
    png: () => saveFigure("png"),
    credits: () => find("dialog").showModal(),
  };

  function press({ target }) {
    const pressed = target.closest("[data-act], [data-set]");
    if (!pressed) return;
    const { act, set, value } = pressed.dataset;
    if (pressed.closest(".stage, .tools")) sight.reveal();
    if (set) update({ [set]: Number(value) });
    else if (chapter.actions?.[act]) chapter.actions[act](context(), Number(value));
    else actions[act](Number(value), pressed);
  }

  function onKey(event) {
    const [target] = event.composedPath();
    const typing = target.matches?.("input, textarea, select, [role=tab], dialog, dialog *");
    if (event.defaultPrevented || typing || event.altKey || event.ctrlKey || event.metaKey) return;
    const { key, shiftKey } = event;
    if (target.matches?.("svg [data-set]") && ["Enter", " "].includes(key)) press({ target });
    else if (!chapter.key?.(context(), { key, shiftKey, target })) {
      if (!STEP_KEYS[key] || shiftKey) return;
      goTo(at + STEP_KEYS[key]);
    }
    event.preventDefault();
  }

  function onStage({ clientX, clientY }) {
    const { left, top, width } = stage.getBoundingClientRect();
    return { x: ((clientX - left) * STAGE) / width, y: ((clientY - top) * STAGE) / width };
  }

  const mounted = new AbortController();
  const listen = (target, type, listener, more) => {
    target.addEventListener(type, listener, { signal: mounted.signal, ...more });
  };
  // After a pointer has been used, the arrow keys change the step, and not a slider or the app's tab.
  const takeKeys = () => root.focus({ preventScroll: true });
  listen(stage, "pointerdown", (event) => {
    const { target, pointerType, button: which } = event;
    if (which || target.closest("[data-set]")) return;
    const start = { ...onStage(event), target, touch: pointerType === "touch" };
    follow = chapter.drag?.(context(), start);
    if (!follow) return;
    event.preventDefault();
    takeKeys();
    sight.lift();
    stage.setPointerCapture(event.pointerId);
  });
  // A finger scrolls the page, unless it has taken hold of something.
  for (const type of ["touchstart", "touchmove"]) {
    listen(stage, type, (event) => follow && event.preventDefault(), { passive: false });
  }
  listen(stage, "pointermove", (event) => follow?.(onStage(event)));
  listen(root, "pointerdown", ({ target }) => target.matches("input") && sight.lift());
  for (const type of ["pointerup", "pointercancel"]) {
    listen(root, type, ({ target }) => {
      if (target.matches("input")) takeKeys();
      if (follow || target.matches("input")) sight.reveal();
      follow = null;
    });
  }
  listen(root, "click", press);
  listen(root, "input", ({ target }) => {
    if (target.dataset.input) update({ [target.dataset.input]: Number(target.value) });
  });
  listen(root, "change", ({ target }) => target.matches("select") && goTo(Number(target.value)));
  listen(window, "keydown", onKey);
  listen(window, "pointerdown", saveNow, { capture: true }); // it may be on a link that leaves
  const path = location.pathname;
  listen(window, "popstate", () => {
    if (location.pathname !== path) return;
    open();
    address.remember();
  });

  stage.setAttribute("viewBox", `0 0 ${STAGE} ${STAGE}`);
  for (const nav of root.querySelectorAll("nav")) nav.hidden = playground;
  find(".credits").innerHTML = credits(chapters);
  address.resume(chapters[0].name);
  address.remember();
  open();
  return () => {
    mounted.abort();
    player.jump(0);
    clearTimeout(saving);
  };
}
