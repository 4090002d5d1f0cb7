// Shows a Picture (see figures/picture.py). It draws what it is given and computes nothing.

const STEP_MS = 2200;
const SMALLEST = 0.8; // of a picture's own size, below which its text is hard to read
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
  const slider = { ariaValueNow: step, ariaValueText: player.steps[step] };
  Object.assign(root.querySelector("[role=slider]") ?? {}, slider);
  root.querySelector(".count").textContent = `${step + 1} / ${player.steps.length}`;
  root.querySelector(".back").disabled = step === 0;
  root.querySelector(".forward").disabled = step >= player.steps.length - 1;
}

function pause(root, player) {
  clearInterval(player.timer);
  player.timer = null;
  root.querySelector(".play").textContent = "Play";
}

// The address learns of a step when the player comes to rest on it.
function rest(root, player) {
  pause(root, player);
  player.report();
}

function play(root, player) {
  const last = player.steps.length - 1;
  const advance = () => {
    showStep(root, player, player.step === last ? 0 : player.step + 1);
    if (player.step === last) rest(root, player);
  };
  root.querySelector(".play").textContent = "Pause";
  player.timer = setInterval(advance, STEP_MS);
  advance();
}

function wirePlayer(root, player) {
  const move = (by) => () => {
    showStep(root, player, player.step + by);
    rest(root, player);
  };
  root.querySelector(".back").onclick = move(-1);
  root.querySelector(".forward").onclick = move(1);
  root.querySelector(".play").onclick = () => (player.timer ? rest : play)(root, player);
}

function light(stage, target) {
  for (const element of stage.querySelectorAll(".lit")) element.classList.remove("lit");
  const link = target?.closest("[data-link]")?.dataset.link;
  if (link === undefined) return;
  for (const element of stage.querySelectorAll(`[data-link="${link}"]`)) {
    element.classList.add("lit");
  }
}

// Lays the panels out in rows when the whole picture would be too small. What lies between panels,
// such as arrows, is then hidden.
function fit(stage, data) {
  const svg = stage.querySelector("svg");
  const parts = [...svg.querySelectorAll(":scope > :not(defs)")];
  const panels = parts.filter((part) => part.dataset.panel);
  const room = stage.clientWidth / SMALLEST;
  const wrapped = panels.length > 0 && room > 0 && room < data.width;
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const panel of panels) {
    const [left, top, full, h] = JSON.parse(panel.dataset.panel);
    const w = full < data.width ? full : room;
    if (x > 0 && x + w > room) [x, y] = [0, height + 8];
    panel.setAttribute("transform", wrapped ? `translate(${x - left} ${y - top})` : "");
    [width, height] = [Math.max(width, x + w), Math.max(height, y + h)];
    x += w + 8;
  }
  for (const part of parts.filter((part) => panels.length && !part.dataset.panel)) {
    part.setAttribute("display", wrapped ? "none" : "inline");
  }
  if (!wrapped) ({ width, height } = data);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.minWidth = `${SMALLEST * width}px`;
  svg.style.maxWidth = `${(wrapped ? 1 : 1.5) * width}px`;
}

function wireSaving(root, data, copy) {
  root.querySelector(".save").hidden = !data.name;
  for (const button of root.querySelectorAll(".save button")) {
    const look = getComputedStyle(root.querySelector(".stage"));
    const captions = () => [root.querySelector(".says").textContent, ...data.captions];
    button.onclick = () => save(copy(), captions(), look, data.name, button.value);
  }
}

function followAddress(root, player, data, setTriggerValue) {
  player.report = () => {
    if (!data.held) return;
    player.awaited = player.step;
    setTriggerValue("frame", player.step);
  };
  // Replies to earlier clicks are passed over, until the reply to the last one has come.
  if (player.awaited === data.start) player.awaited = undefined;
  const moved = data.held && data.start !== player.start && player.awaited === undefined;
  if (moved && !player.timer) showStep(root, player, data.start);
  player.start = data.start;
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  if (!data.svg) {
    // Only the buttons, for the chart just above.
    const above = () => root.host.closest("[data-testid=stElementContainer]").previousElementSibling;
    return wireSaving(root, data, () => copyChart(above()));
  }
  const stage = root.querySelector(".stage");
  const player = players.get(root) ?? { step: data.start };
  players.set(root, player);
  if (player.svg !== data.svg) {
    pause(root, player);
    // The step is kept, so that a slider can be moved while one step is in view.
    const step = player.steps?.length === data.steps.length ? player.step : data.start;
    Object.assign(player, { svg: data.svg, steps: data.steps });
    stage.innerHTML = data.svg;
    showStep(root, player, step);
  }
  fit(stage, data);
  player.resizing?.disconnect();
  player.resizing = new ResizeObserver(() => requestAnimationFrame(() => fit(stage, data)));
  player.resizing.observe(stage);
  const track = stage.querySelector("[data-stops]");
  root.querySelector(".player").hidden = !data.steps.length || Boolean(track);
  stage.classList.toggle("dragged", Boolean(track));
  wirePlayer(root, player);
  if (track) wireHandle(track, player, (step) => showStep(root, player, step));
  followAddress(root, player, data, setTriggerValue);
  const pick = (event) => {
    const picked = event.target.closest("[data-pick]")?.dataset.pick;
    // With the step in view, which the address does not know while the animation plays.
    if (picked !== undefined && data.clickable) setTriggerValue("pick", `[${picked},${player.step}]`);
  };
  stage.classList.toggle("clickable", data.clickable);
  stage.onclick = pick;
  stage.onkeydown = (event) => event.key === "Enter" && pick(event);
  stage.onpointerover = (event) => light(stage, event.target);
  stage.onpointerleave = () => light(stage, null);
  wireSaving(root, data, () => copyPicture(stage.querySelector("svg")));
  return () => {
    clearInterval(player.timer);
    player.resizing.disconnect();
  };
}
