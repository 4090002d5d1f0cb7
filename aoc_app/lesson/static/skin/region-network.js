// region-caps, from pixels to logits. A test holds it equal to PyTorch, under every switch.

import { convolve } from "../convolve.js";
import { dot, floatsOf, sigmoid, softmax, sum } from "../maths.js";
import { addMaps, atPosition, borderColour, changeMap, double, entry, halve } from "./maps.js";
import { makeMap, maxOf, meanOf, poolChannels, smooth, splitChannels } from "./maps.js";

const linear = ({ weight, bias }, input) => weight.map((row, i) => bias[i] + dot(row, input));

/** x Φ(x), with the normal's tail from Abramowitz and Stegun, 7.1.26. */
function gelu(x) {
  const t = 1 / (1 + (0.3275911 * Math.abs(x)) / Math.SQRT2);
  const terms = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592];
  const tail = (terms.reduce((total, term) => (total + term) * t, 0) * Math.exp((-x * x) / 2)) / 2;
  return x * (x > 0 ? 1 - tail : tail);
}

/** A network as lesson/skin/weights.py writes it, with its weights read from base64. */
export function loadRegionNetwork(stored) {
  const matrix = (text, rows) => {
    const all = floatsOf(text);
    const width = all.length / rows;
    return Array.from({ length: rows }, (_, row) => all.subarray(row * width, (row + 1) * width));
  };
  const convolutions = Object.entries(stored.convolutions).map(([name, layer]) => {
    return [name, { ...layer, weight: floatsOf(layer.weight) }];
  });
  const second = stored.evidence.second.map((text) => matrix(text, stored.evidence.bias.length));
  const first = stored.evidence.first.map((text) => matrix(text, second[0][0].length));
  return {
    ...stored,
    convolutions: Object.fromEntries(convolutions),
    evidence: { ...stored.evidence, first, second },
  };
}

/** sigmoid(conv([mean; max])), with zeros around the maps. A map that is null is left out. */
function spatialGate(kernels, pooled, side) {
  const inside = (n) => n >= 0 && n < side;
  return makeMap(side, 1, (y, x) => {
    let total = 0;
    pooled.forEach((map, m) => {
      for (let k = 0; map && k < 9; k++) {
        const [dy, dx] = [Math.floor(k / 3) - 1, (k % 3) - 1];
        if (inside(y + dy) && inside(x + dx)) {
          total += kernels[m][dy + 1][dx + 1] * entry(map, y + dy, x + dx);
        }
      }
    });
    return sigmoid(total);
  });
}

/** A gate for each channel, and then one for each position. See layers/cbam.py. */
function cbam({ mlp, spatial }, features, { forced, withoutMean, withoutMax }) {
  const channels = splitChannels(features);
  const [means, maxima] = [meanOf, maxOf].map((pool) => channels.map((one) => pool(one.values)));
  const [fromMeans, fromMaxima] = [means, maxima].map((pooled) => {
    const hidden = linear(mlp[0], pooled).map((value) => Math.max(value, 0));
    return linear(mlp[1], hidden);
  });
  const channelGate = fromMeans.map((value, c) => sigmoid(value + fromMaxima[c]));
  const gated = changeMap(features, (value, c) => value * channelGate[c]);

  const [meanMap, maxMap] = [meanOf, maxOf].map((pool) => poolChannels(gated, pool));
  const pooled = [withoutMean ? null : meanMap, withoutMax ? null : maxMap];
  const learned = spatialGate(spatial, pooled, features.side);
  const level = { open: 1, shut: 0, flat: meanOf(learned.values) }[forced];
  const gate = changeMap(learned, (value) => level ?? value);
  const attended = changeMap(gated, (value, _, at) => value * gate.values[at]);
  return { features, channels, means, maxima, channelGate, meanMap, maxMap, gate, attended };
}

/** The stem and the AOC layer: split, exchange, merge. See layers/octave.py. */
function aocFeatures({ convolutions, norms, gates }, image, { off = [], gating = {} }) {
  const conv = (name, map) => convolve(map, convolutions[name]);
  const pool = (map) => halve(map, maxOf);
  const norm = (name, map) => {
    const { gain, shift } = norms[name];
    return changeMap(map, (value, c) => gain[c] * value + shift[c]);
  };
  const relu = (map) => changeMap(map, (value) => Math.max(value, 0));
  const unlessOff = (name, map) => (off.includes(name) ? changeMap(map, () => 0) : map);
  const branches = {};
  const attend = (name, map) => {
    const features = unlessOff(name.slice(0, -1), relu(norm(name, map)));
    branches[name] = cbam(gates[name], features, gating[name] ?? {});
    return branches[name].attended;
  };

  const centred = changeMap(image, (value) => 2 * value - 1);
  const stem = relu(norm("stem", conv("stem", centred)));
  const high = attend("high1", conv("split_high", stem));
  const low = attend("low1", conv("split_low", pool(stem)));
  const up = unlessOff("low_to_high", double(conv("low_to_high", low)));
  const down = unlessOff("high_to_low", pool(conv("high_to_low", high)));
  const high2 = attend("high2", addMaps(conv("high_to_high", high), up));
  const low2 = attend("low2", addMaps(down, conv("low_to_low", low)));
  const merged = addMaps(conv("merge_high", high2), double(conv("merge_low", low2)));
  return { stem, branches, features: relu(addMaps(stem, norm("merge", merged))) };
}

/** Each position's colour, contrast, texture and place. See layers/regions/poses.py. */
function positionPoses({ whitening, textureScale, place, centre, faint }, image) {
  const skin = borderColour(image);
  const againstSkin = changeMap(image, (value, c) => value - skin[c]);
  const pooled = halve(againstSkin, meanOf);
  const colours = place.map((_, at) => whitening.map((axis) => dot(axis, atPosition(pooled, at))));
  const darkness = Math.sqrt(sum(colours.map(([dark], at) => centre[at] * dark ** 2)) + faint);
  const grey = poolChannels(image, meanOf);
  const blurred = smooth(grey, [1, 1, 1]);
  const detail = changeMap(grey, (value, _, at) => (value - blurred.values[at]) ** 2);
  const energy = halve(detail, meanOf).values;
  return colours.map((colour, at) => {
    const texture = (Math.log(energy[at] + 1e-5) - textureScale[0]) / textureScale[1];
    return [...colour, (2 * colour[0]) / darkness, texture, ...place[at]];
  });
}

/** A position's shares: softmax of ln a_j + ln N(V_i; mu_j, sigma_j^2). */
function regionShares(pose, regions) {
  const scores = regions.map(({ mean, variance, share }) => {
    const misfit = sum(
      pose.map((v, h) => (v - mean[h]) ** 2 / variance[h] + Math.log(variance[h])),
    );
    return Math.log(share) - misfit / 2;
  });
  return softmax(scores);
}

/** Fits a region to its positions, and to `priorWeight` more that are spread as its prior. */
function fitRegion({ priorWeight, varianceFloor }, prior, poses, shares) {
  const mass = sum(shares);
  const moment = (ofPrior, ofPose) => {
    return (priorWeight * ofPrior + dot(shares, poses.map(ofPose))) / (priorWeight + mass);
  };
  const mean = prior.mean.map((m, h) => moment(m, (pose) => pose[h]));
  const variance = prior.mean.map((m, h) => {
    const squares = moment(prior.variance[h] + m ** 2, (pose) => pose[h] ** 2);
    return Math.max(squares - mean[h] ** 2, varianceFloor);
  });
  const share = (priorWeight * prior.share + mass) / (priorWeight + poses.length);
  return { mean, variance, share };
}

/** Each round's Gaussians, and the map that they give each region. See layers/routing/regions.py. */
function routePositions(em, poses) {
  const [rounds, side] = [[], Math.sqrt(poses.length)];
  for (let t = 0; t < em.iterations; t++) {
    const regions = em.priors.map((prior, j) => {
      return t ? fitRegion(em, prior, poses, rounds[t - 1].maps[j].values) : prior;
    });
    const shares = poses.map((pose) => regionShares(pose, regions));
    const maps = regions.map((_, j) => makeMap(side, 1, (y, x) => shares[y * side + x][j]));
    rounds.push({ regions, maps });
  }
  return rounds;
}

/** A region pools the features of its positions, and reads them. See layers/regions/evidence.py. */
function regionEvidence({ first, second, halfPresent }, j, channels, { values: shares }) {
  const area = meanOf(shares);
  const mass = area * shares.length + 1e-3;
  const input = [...channels.map(({ values }) => dot(shares, values) / mass), area];
  const hidden = first[j].map((row) => gelu(dot(row, input)));
  const evidence = second[j].map((row) => dot(row, hidden));
  return evidence.map((value) => (area / (area + halfPresent)) * (value - meanOf(evidence)));
}

/**
 * `image` is a map from 0 to 1. Of the switches, `off` lists branches ("high", "low") and exchanges
 * ("high_to_low", "low_to_high"). `gating` says, by a CBAM block's name, whether its spatial gate
 * is `forced` ("open", "shut" or "flat"), or built `withoutMean` or `withoutMax`.
 */
export function runRegionNetwork(network, image, switches = {}) {
  const { stem, branches, features } = aocFeatures(network, image, switches);
  const poses = positionPoses(network.poses, image);
  const rounds = routePositions(network.em, poses);
  const [channels, { maps }] = [splitChannels(features), rounds.at(-1)];
  const evidence = maps.map((map, j) => regionEvidence(network.evidence, j, channels, map));
  const logits = network.evidence.bias.map((bias, k) => bias + sum(evidence.map((own) => own[k])));
  return { stem, branches, poses, rounds, maps, evidence, logits, beliefs: softmax(logits) };
}
