// What the student has done, kept in the address: `chapter`, `step`, and a key for each change.
// A key is a field's name and its step's id: `scene4` in the first chapter, `gate-cbam2` in others.

import { clamp } from "./maths.js";

const MEMORY = "aoc-caps lesson";

/** A field of a step's state. Any other kind has the same three members, and its `read` gives
 * null for text that it cannot use: anyone can edit an address. */
export function number(start, low, high, step = 1) {
  const tidy = (value) => +clamp(Math.round(value / step) * step, low, high).toFixed(6);
  return {
    start,
    write: String,
    read: (text) => (text.trim() && Number.isFinite(+text) ? tidy(+text) : null),
  };
}

/** `part` is "search" in the app, and "hash" in a file, which no server reads. */
export function createAddress(part, owns) {
  const read = () => new URLSearchParams(location[part].slice(1) || location.search);
  const own = () => [...read()].filter(([key]) => owns(key));

  // The app's menu leads to a bare address, so the tab remembers the last one.
  function memory(use) {
    try {
      return part === "search" ? use(sessionStorage) : null;
    } catch {
      return null; // the browser forbids storage
    }
  }
  const remember = () => memory((kept) => kept.setItem(MEMORY, new URLSearchParams(own())));

  function write(changes, method = "replaceState") {
    const [url, keys] = [new URL(location), read()];
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) keys.delete(key);
      else keys.set(key, value);
    }
    url[part] = keys.toString();
    // The browser's own method: the app wraps it to merge the entries that Streamlit adds.
    History.prototype[method].call(history, history.state, "", url);
    remember();
  }

  return {
    remember,
    get: (key) => read().get(key),
    goTo: (chapter, step) => write({ chapter, step }, "pushState"),

    /** An address that names no more than a chapter takes up where this tab left off. */
    resume(firstChapter) {
      const kept = new URLSearchParams(memory((storage) => storage.getItem(MEMORY)) ?? "");
      if (!String(kept) || own().some(([key]) => key !== "chapter")) return;
      const [asked, left] = [read().get("chapter"), kept.get("chapter") ?? firstChapter];
      const elsewhere = asked && asked !== left ? { chapter: asked, step: 1 } : {};
      write({ ...Object.fromEntries(kept), ...elsewhere });
    },

    load(id, fields) {
      const values = Object.entries(fields).map(([key, field]) => {
        const text = read().get(key + id);
        return [key, (text === null ? null : field.read(text)) ?? field.start];
      });
      return Object.fromEntries(values);
    },

    save(id, fields, state) {
      const changes = Object.entries(fields).map(([key, field]) => {
        const text = field.write(state[key]);
        return [key + id, text === field.write(field.start) ? null : text];
      });
      write(Object.fromEntries(changes));
    },
  };
}
