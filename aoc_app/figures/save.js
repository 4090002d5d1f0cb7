// Saves a picture or a Plotly chart, with its caption, as SVG or PNG.

const SVG = "http://www.w3.org/2000/svg";
const [MARGIN, LINE, FONT] = [8, 18, "Source Sans, sans-serif"];

function create(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function copyPicture(svg) {
  const { width, height } = svg.viewBox.baseVal;
  const copy = svg.cloneNode(true);
  for (const box of copy.querySelectorAll("[data-selection]")) box.remove();
  return { width, height, layers: [...copy.children] };
}

// Plotly stacks several SVGs, and a canvas for the series that WebGL draws.
function copyChart(chart) {
  const { width, height } = chart.querySelector(".main-svg").getBoundingClientRect();
  const layers = [...chart.querySelectorAll(".main-svg, canvas.gl-canvas-context")].map((layer) => {
    if (layer.toDataURL) return create("image", { width, height, href: layer.toDataURL() });
    const copy = layer.cloneNode(true);
    for (const part of copy.querySelectorAll(".draglayer, .selectionlayer, .zoomlayer")) {
      part.remove();
    }
    copy.style.background = "none";
    return copy;
  });
  return { width: Math.round(width), height: Math.round(height), layers };
}

function wrapLines(text, width) {
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
    font: "13px sans-serif", // the widest face that the file may be shown in
  });
  const lines = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && ruler.measureText(longer).width <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

async function save({ width, height, layers }, captions, look, name, format) {
  const lines = captions.flatMap((caption) => wrapLines(caption ?? "", width));
  const size = { width: width + 2 * MARGIN, height: height + 2 * MARGIN + LINE * lines.length };
  const texts = lines.map((line, i) => create("text", { y: height + LINE * (i + 1) }, line));
  const svg = create(
    "svg",
    { ...size, color: look.color, fill: "currentColor", "font-family": FONT, "font-size": 13 },
    create("rect", { ...size, fill: look.getPropertyValue("--st-background-color") }),
    create("g", { transform: `translate(${MARGIN} ${MARGIN})` }, ...layers, ...texts),
  );
  let href = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  if (format === "png") {
    const image = Object.assign(new Image(), { src: href });
    await image.decode();
    const doubled = { width: 2 * size.width, height: 2 * size.height };
    const canvas = Object.assign(document.createElement("canvas"), doubled);
    const paint = () => canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    paint();
    // Safari may decode the images inside an SVG only once it has been drawn.
    if (svg.querySelector("image")) await new Promise((done) => setTimeout(done, 200)).then(paint);
    href = canvas.toDataURL();
  }
  Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
}

