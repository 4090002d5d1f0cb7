// Shows a Picture (see figures/picture.py). It draws what it is given and computes nothing.

const STEP_MS = 2200;
const players = new WeakMap();

function showStep(root, player, step) {
  player.step = step;
  for (const element of root.querySelectorAll("[data-styles]")) {
    element.style.cssText = JSON.parse(element.dataset.styles)[step];
  }
  for (const element of root.querySelectorAll("[data-texts]")) {
    element.textContent = JSON.parse(element.dataset.texts)[step];
  }
  root.querySelector(".says").textContent = player.steps[step] ?? "";
  root.querySelector(".count").textContent = `${step + 1} / ${player.steps.length}`;
  root.querySelector(".back").disabled = step === 0;
  root.querySelector(".forward").disabled = step >= player.steps.length - 1;
}

function pause(root, player) {
  clearInterval(player.timer);
  player.timer = null;
  root.querySelector(".play").textContent = "Play";
}

function play(root, player) {
  const last = player.steps.length - 1;
  const advance = () => {
    showStep(root, player, player.step === last ? 0 : player.step + 1);
    if (player.step === last) pause(root, player);
  };
  root.querySelector(".play").textContent = "Pause";
  player.timer = setInterval(advance, STEP_MS);
  advance();
}

function wirePlayer(root, player) {
  const move = (by) => () => {
    pause(root, player);
    showStep(root, player, player.step + by);
  };
  root.querySelector(".back").onclick = move(-1);
  root.querySelector(".forward").onclick = move(1);
  root.querySelector(".play").onclick = () => (player.timer ? pause : play)(root, player);
}

function light(stage, target) {
  for (const element of stage.querySelectorAll(".lit")) element.classList.remove("lit");
  const link = target?.closest("[data-link]")?.dataset.link;
  if (link === undefined) return;
  for (const element of stage.querySelectorAll(`[data-link="${link}"]`)) {
    element.classList.add("lit");
  }
}

async function save(stage, name) {
  const svg = stage.querySelector("svg").cloneNode(true);
  const { width, height } = stage.querySelector("svg").viewBox.baseVal;
  const look = getComputedStyle(stage);
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 2 * width,
    height: 2 * height,
  });
  svg.setAttribute("width", canvas.width);
  svg.setAttribute("height", canvas.height);
  svg.style.color = look.color;
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  await image.decode();
  const context = canvas.getContext("2d");
  context.fillStyle = look.getPropertyValue("--st-background-color");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0);
  const link = document.createElement("a");
  Object.assign(link, { href: canvas.toDataURL(), download: `${name}.png` }).click();
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  const stage = root.querySelector(".stage");
  const player = players.get(root) ?? { step: data.start };
  players.set(root, player);
  if (player.svg !== data.svg) {
    pause(root, player);
    // The step is kept, so that a slider can be moved while one step is in view.
    const step = player.steps?.length === data.steps.length ? player.step : data.start;
    Object.assign(player, { svg: data.svg, steps: data.steps });
    stage.innerHTML = data.svg;
    stage.style.maxWidth = `${1.5 * data.width}px`;
    stage.style.minWidth = `${0.5 * data.width}px`;
    showStep(root, player, step);
  }
  root.querySelector(".player").hidden = !data.player;
  wirePlayer(root, player);
  const pick = (event) => {
    const picked = event.target.closest("[data-pick]")?.dataset.pick;
    if (picked !== undefined && data.clickable) setTriggerValue("pick", picked);
  };
  stage.classList.toggle("clickable", data.clickable);
  stage.onclick = pick;
  stage.onkeydown = (event) => event.key === "Enter" && pick(event);
  stage.onpointerover = (event) => light(stage, event.target);
  stage.onpointerleave = () => light(stage, null);
  root.querySelector(".save").onclick = () => save(stage, data.name);
  return () => clearInterval(player.timer);
}
