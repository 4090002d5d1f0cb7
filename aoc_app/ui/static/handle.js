// A picture's steps, chosen by dragging a point to the nearest of its stops, or by keyboard.

const STRIDES = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10 };

function wireHandle(track, player, show) {
  const stops = JSON.parse(track.dataset.stops);
  const steps = [...stops.keys()].filter((step) => stops[step]);
  const handle = track.querySelector("[role=slider]");
  const follow = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      track.getScreenCTM().inverse(),
    );
    const distance = (step) => Math.hypot(stops[step][0] - x, stops[step][1] - y);
    const nearest = steps.reduce((best, step) => (distance(step) <= distance(best) ? step : best));
    // Several steps may share a place, and a mere click must not change between them.
    if (!stops[player.step] || distance(nearest) < distance(player.step)) show(nearest);
  };
  const report = () => player.step !== (player.awaited ?? player.start) && player.report();
  track.onpointerdown = (event) => {
    event.preventDefault();
    track.setPointerCapture(event.pointerId);
    handle.focus({ preventScroll: true });
    follow(event);
  };
  track.onpointermove = (event) => track.hasPointerCapture(event.pointerId) && follow(event);
  track.onlostpointercapture = report;
  handle.onkeydown = (event) => {
    const stride = { ...STRIDES, Home: -Infinity, End: Infinity }[event.key];
    if (!stride) return;
    event.preventDefault();
    show(steps[Math.max(0, Math.min(steps.indexOf(player.step) + stride, steps.length - 1))]);
  };
  handle.onkeyup = report;
}
