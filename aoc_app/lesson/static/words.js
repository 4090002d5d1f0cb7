// What surrounds the figure, as HTML: the navigation, a step's words, and the credits.

import { button, options } from "./controls.js";
import { each, tag } from "./marks.js";

const APP = "http://localhost:8501/"; // where `aoc-caps app` serves by default

/** `places` lists every { chapter, step, number } in order, and a button's value indexes it. */
export function navigation(places, at) {
  const { chapter } = places[at];
  const where = (test, draw) => each(places, (place, i) => (test(place) ? draw(place, i) : ""));
  const chapters = where(
    ({ number }) => number === 1,
    (first, i) => {
      const current = first.chapter === chapter || undefined;
      return button("go", first.chapter.title, { data_value: i, aria_current: current });
    },
  );
  const steps = where(
    (place) => place.chapter === chapter,
    ({ step, number }, i) => {
      const current = i === at ? "step" : undefined;
      return button("go", number, { data_value: i, title: step.title, aria_current: current });
    },
  );
  const list = where(
    ({ number }) => number === 1,
    (first) => {
      const inside = where(
        (place) => place.chapter === first.chapter,
        ({ step, number }, i) => tag("option", { value: i }, `${number}. ${step.title}`),
      );
      return tag("optgroup", { label: first.chapter.title }, inside);
    },
  );
  const move = (to, content, more) => {
    return button("go", content, { data_value: to, disabled: places[to] ? undefined : "", ...more });
  };
  const place = tag("span", {}, chapter.title) + `${places[at].number}/${chapter.steps.length} ▾`;
  const select = tag("select", { aria_label: "Chapter and step" }, list);
  return {
    chapters,
    steps:
      move(at - 1, "←", { aria_label: "Previous step" }) +
      tag("span", { class: "steps" }, steps) +
      tag("span", { class: "contents" }, place + select) +
      move(at + 1, "Next →", { class: "primary" }),
  };
}

const badge = (name, text) => tag("p", {}, `${tag("b", { class: "badge" }, name)} ${text}`);

/** The task and its answer. A step with a question asks for a guess first. */
export function task(step, state) {
  const choices = tag("div", { class: "choices" }, options(state, "guess", step.choices));
  const predict = step.question ? badge("Predict", step.question) + choices : "";
  if (step.question && state.guess < 0 && !state.answer) return predict;
  const guessed = step.question && state.guess >= 0;
  const verdict = state.guess === step.right ? "✓ As you predicted." : "✗ Not as you predicted.";
  const answer = guessed ? `${tag("b", {}, verdict)} ${step.answer}` : step.answer;
  return (
    predict +
    (step.question && state.answer ? "<p hidden></p>" : badge("Try", step.task)) + // keeps the focus
    button("answer", state.answer ? "Hide the answer" : "Show the answer") +
    tag("p", { class: "answer", aria_live: "polite" }, state.answer ? answer : "")
  );
}

/** A page that names no run opens on the app's present run and image. */
function pageAddress({ address }) {
  const [path, query] = address.split("?");
  const [keys, present] = [query, location.search].map((text) => new URLSearchParams(text));
  const carried = keys.has("run") ? [] : ["run", "split", "index"];
  for (const key of carried) if (present.has(key)) keys.set(key, present.get(key));
  return `${path}?${keys}`;
}

/** A file cannot tell whether the app is running, so its link opens in another tab. */
export function pageLink({ page }, inApp) {
  const link = inApp ? { href: pageAddress(page) } : { href: APP + page.address, target: "_blank" };
  return `${inApp ? "Open" : "With the app running, open"} ${tag("a", link, page.name)} ${page.purpose}`;
}

export function credits(chapters) {
  const texts = new Set(chapters.flatMap((chapter) => chapter.credits));
  return each([...texts], (text) => tag("p", {}, text));
}
