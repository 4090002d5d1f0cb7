// Pieces of SVG, as text, that the chapters share.

import { degrees } from "./maths.js";

export const STAGE = 480; // the side of the stage
export const PANEL = { width: 420, height: 480 };
export const INK = "currentColor";
export const ACCENT = "#3b82c4";
export const ORANGE = "#d55e00";
export const BOLD = { font_weight: 700 };

export const fixed = (value, digits = 2) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const rgb = (colour) => `rgb(${colour})`;
export const each = (items, draw) => items.map(draw).join("");

/** An element. An underscore in an attribute's name stands for a hyphen. */
export function tag(name, attributes, content = "") {
  const written = Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      return ` ${key.replaceAll("_", "-")}="${typeof value === "number" ? +value.toFixed(3) : value}"`;
    });
  return `<${name}${written.join("")}>${content}</${name}>`;
}

/** `y` is the middle of the line. */
export function label(x, y, text, anchor = "start", look = {}) {
  const size = look.font_size ?? 16;
  return tag(
    "text",
    { x, y: y + 0.35 * size, font_size: size, text_anchor: anchor, ...look },
    text,
  );
}

export const heading = (x, y, text, anchor) => label(x, y, text, anchor, { font_weight: 600 });
export const note = (x, y, text, anchor) => {
  return label(x, y, text, anchor, { font_size: 15, opacity: 0.75 });
};
export const box = (x, y, width, height, look) => tag("rect", { x, y, width, height, ...look });
export const rule = (x1, y1, x2, y2, look = { stroke: INK, opacity: 0.25 }) => {
  return tag("line", { x1, y1, x2, y2, ...look });
};

/** From 0 to 1, with its number. */
export function bar(x, y, width, value, fill = ACCENT) {
  const room = width - 42;
  return (
    box(x, y - 8, room, 16, { fill: INK, opacity: 0.1 }) +
    box(x, y - 8, room * value, 16, { fill }) +
    label(x + room + 5, y, fixed(value), "start", { font_weight: value > 0.5 ? 700 : 400 })
  );
}

/** A group that chooses something, by a click or by Enter. */
export function choice(key, value, name, content) {
  const role = { role: "button", tabindex: 0, aria_label: name };
  return tag("g", { ...role, data_set: key, data_value: value, data_focus: key + value }, content);
}

export function placed({ x, y, turn = 0, scale = 1 }, content, look = {}) {
  const transform = `translate(${fixed(x)} ${fixed(y)}) rotate(${fixed(turn)}) scale(${scale})`;
  return tag("g", { transform, ...look }, content);
}

/** Bytes by row, column and colour, enlarged with sharp pixels. */
export function pixelImage(pixels, x, y, side) {
  const size = Math.sqrt(pixels.length / 3);
  const image = new ImageData(size, size);
  image.data.fill(255);
  const { data } = image;
  for (let i = 0; i < pixels.length; i++) data[i + Math.floor(i / 3)] = pixels[i];
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  const href = canvas.toDataURL();
  return tag("image", {
    href,
    x,
    y,
    width: side,
    height: side,
    style: "image-rendering:pixelated",
  });
}

export function arrow(x1, y1, x2, y2, colour, width, look = {}) {
  const length = Math.hypot(x2 - x1, y2 - y1);
  const head = Math.min(3 * width, length);
  const shaft = rule(0, 0, length - head, 0, { stroke: colour, stroke_width: width });
  const tip = tag("path", { d: `M${length} 0l${-head} ${0.55 * head}v${-1.1 * head}z`, fill: colour });
  return placed({ x: x1, y: y1, turn: degrees(y2 - y1, x2 - x1) }, shaft + tip, look);
}
