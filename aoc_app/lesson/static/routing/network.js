// parts-caps and small-cnn, from pixels to activations. A test holds them equal to PyTorch.
// A map is { side, channels, values }, by row, column and channel. Batch norm is folded in.

import { convolve } from "../convolve.js";
import { floatsOf, sigmoid, softmax, sum } from "../maths.js";

const logSigmoid = (x) => Math.min(x, 0) - Math.log1p(Math.exp(-Math.abs(x)));

/** A network as lesson/networks.py writes it, with its weights read from base64. */
export function loadNetwork(stored) {
  const layers = (list = []) => list.map((layer) => ({ ...layer, weight: floatsOf(layer.weight) }));
  return { ...stored, detector: layers(stored.detector), top: layers(stored.top) };
}

/** The detector's last features, and its five outputs for each cell and part. */
function detect(network, pixels) {
  const values = new Float32Array(pixels).map((byte) => (2 * byte) / 255 - 1);
  const image = { side: Math.sqrt(pixels.length / 3), channels: 3, values };
  const features = network.detector.slice(0, -1).reduce(convolve, image);
  return [features, convolve(features, network.detector.at(-1))];
}

/** A capsule for each peak of presence. Its pose is [a, -b, x, b, a, y]: see layers/detector.py. */
function findParts({ centres, cellWidth, threshold, mostOfAPart }, { side, channels, values }) {
  const at = (row, column, kind) => (row * side + column) * channels + 5 * kind;
  const logit = (row, column, kind) => {
    const inside = Math.min(row, column) >= 0 && Math.max(row, column) < side;
    return inside ? values[at(row, column, kind)] : -Infinity;
  };
  const found = [];
  for (let kind = 0; kind < channels / 5; kind++) {
    const peaks = [];
    for (let cell = 0; cell < side * side; cell++) {
      const row = Math.floor(cell / side),
        column = cell % side,
        own = logit(row, column, kind);
      const beaten = (dy) => [-1, 0, 1].some((dx) => logit(row + dy, column + dx, kind) > own);
      if (sigmoid(own) <= threshold || [-1, 0, 1].some(beaten)) continue;
      const [a, b, dx, dy] = values.subarray(at(row, column, kind) + 1);
      const pose = [a, -b, centres[column] + dx * cellWidth, b, a, centres[row] + dy * cellWidth];
      peaks.push({ kind, cell, presence: sigmoid(own), pose });
    }
    found.push(...peaks.sort((p, q) => q.presence - p.presence).slice(0, mostOfAPart));
  }
  return found;
}

/** V_ij = pose_i @ W_ij */
function vote([a, , x, b, , y], [wa, wb, wx, wy]) {
  const [c, s] = [a * wa - b * wb, b * wa + a * wb];
  return [c, -s, x + a * wx - b * wy, s, c, y + b * wx + a * wy];
}

/** One object's Gaussian over its votes, and its activation. See layers/routing/em.py. */
function mStep(em, j, votes, weights, origin = [0, 0, 0, 0, 0, 0]) {
  const mass = sum(weights) + em.massFloor;
  const moment = (h, power) => sum(votes.map((v, i) => weights[i] * (v[h] - origin[h]) ** power));
  const shift = origin.map((_, h) => moment(h, 1) / mass);
  const scatter = sum(shift.map((s, h) => moment(h, 2) / mass - s * s)) / shift.length;
  const spread = Math.sqrt(scatter + em.prior / mass + em.varianceFloor); // one sigma for all entries
  const logit = em.betaA[j] - em.gain * (em.betaU[j] + Math.log(spread)) * mass;
  const mean = shift.map((s, h) => origin[h] + s);
  return { mass, mean, spread, logit, activation: sigmoid(logit) };
}

/** ln a_j + ln N(V_ij; mean_j, spread_j), whose softmax over the objects is the E-step. */
function score(v, { mean, spread, logit }) {
  const terms = v.map((entry, h) => Math.log(spread) + 0.5 * ((entry - mean[h]) / spread) ** 2);
  return logSigmoid(logit) - sum(terms);
}

/** Every iteration's assignments, by part and object, and the objects that they give. */
function route(em, parts, votes) {
  const iterations = [];
  for (let t = 0; t < em.iterations; t++) {
    const before = iterations.at(-1)?.objects;
    const assignment = votes.map((own) => {
      return softmax(own.map((v, j) => (before ? score(v, before[j]) : 0)));
    });
    const objects = em.betaA.map((_, j) => {
      const weights = parts.map((part, i) => assignment[i][j] * part.presence);
      return mStep(
        em,
        j,
        votes.map((own) => own[j]),
        weights,
        before?.[j].mean,
      );
    });
    iterations.push({ assignment, objects });
  }
  return iterations;
}

function runCapsules(network, pixels) {
  const parts = findParts(network.peaks, detect(network, pixels)[1]);
  const votes = parts.map(({ kind, pose }) => network.weights[kind].map((w) => vote(pose, w)));
  const iterations = route(network.em, parts, votes);
  const activations = iterations.at(-1).objects.map((object) => object.activation);
  return { parts, votes, iterations, activations };
}

function runCnn(network, pixels) {
  const [features, maps] = detect(network, pixels);
  const { side } = features,
    channels = features.channels + maps.channels;
  const values = new Float32Array(side * side * channels);
  const cellOf = (map, at) => map.values.subarray(at * map.channels, (at + 1) * map.channels);
  for (let at = 0; at < side * side; at++) {
    const gated = cellOf(maps, at).map((value, c, cell) => {
      return sigmoid(cell[c - (c % 5)]) * (c % 5 ? value : 1);
    });
    values.set(cellOf(features, at), at * channels);
    values.set(gated, at * channels + features.channels);
  }
  const top = network.top.reduce(convolve, { side, channels, values });
  const pooled = new Float32Array(top.channels);
  top.values.forEach((v, i) => (pooled[i % top.channels] = Math.max(pooled[i % top.channels], v)));
  const logits = network.classes.map(({ weight, bias }) => {
    return bias + sum(weight.map((w, c) => w * pooled[c]));
  });
  return { activations: logits.map(sigmoid) };
}

export function runNetwork(network, pixels) {
  return (network.em ? runCapsules : runCnn)(network, pixels);
}
