// What is wrong with the open step's layout, as sentences.
(root) => {
  const faults = [];
  const all = (selector) => [...root.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const box = (selector) => root.querySelector(selector).getBoundingClientRect();
  const phone = innerWidth < 640;
  const scale = ({ a, b }) => Math.hypot(a, b);

  for (const each of all("header, h1, .words, .try button, .stage, .panel, .tools > *, .reading, footer")) {
    const { bottom, left, right } = each.getBoundingClientRect();
    if (left < 0 || right > innerWidth || (!phone && bottom > innerHeight)) {
      faults.push(`off the screen: ${each.textContent.slice(0, 30)}`);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (phone && box(".panel").bottom - box(".stage").top > innerHeight) {
    faults.push("the stage and its result do not share a screen");
  }
  if (box(".moves").height > 48) faults.push("the navigation wraps");

  for (const name of [".stage", ".panel"]) {
    const edge = box(name);
    const texts = all(`${name} text`).filter((text) => text.textContent);
    const boxes = texts.map((text) => text.getBoundingClientRect());
    boxes.forEach((a, i) => {
      const cut = Math.max(edge.left - a.left, a.right - edge.right, a.bottom - edge.bottom) > 8;
      const over = boxes.findIndex((b, k) => {
        const wide = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const high = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        return k < i && wide > 1 && high > a.height / 3;
      });
      const size = parseFloat(getComputedStyle(texts[i]).fontSize) * scale(texts[i].getScreenCTM());
      if (size < 11) faults.push(`${size.toFixed(1)} px high: ${texts[i].textContent}`);
      if (cut) faults.push(`out of its figure: ${texts[i].textContent}`);
      if (over >= 0) faults.push(`${texts[i].textContent} overlaps ${texts[over].textContent}`);
    });
  }

  // WCAG's contrast, with each element's colours painted over those behind it.
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(colours) {
    for (const colour of colours) Object.assign(paint, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const linear = (c) => (c <= 10 ? c / 3294 : (c / 269 + 0.0521) ** 2.4);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  for (const each of all("button:enabled, p, a, .badge, .hint, .credit")) {
    const behind = [];
    for (let e = each; e; e = e.parentElement) behind.unshift(getComputedStyle(e).backgroundColor);
    const { color } = getComputedStyle(each);
    behind.unshift(getComputedStyle(each).getPropertyValue("--st-background-color"));
    const [a, b] = [luminance(behind), luminance([color])];
    if (Math.max(a / b, b / a) < 4.5) faults.push(`low contrast: ${each.textContent.slice(0, 30)}`);
  }
  return faults;
}
