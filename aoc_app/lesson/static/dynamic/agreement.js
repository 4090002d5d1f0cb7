// Dynamic routing, as layers/routing/dynamic.py has it, on the votes that parts-caps casts.

import { dot, softmax, sum } from "../maths.js";

const ENTRIES = [0, 1, 2, 3, 4, 5]; // of a pose

export const scaled = (vector, factor) => vector.map((entry) => entry * factor);
export const weightedSum = (vectors, weights) => {
  return ENTRIES.map((h) => sum(vectors.map((vector, i) => weights[i] * vector[h])));
};

/** `found` is what parts-caps gave. Returns the same for dynamic routing, in as many rounds. */
export function routeByAgreement(found) {
  // There are no activations here, so a part's presence scales its votes.
  const votes = found.votes.map((own, i) => own.map((v) => scaled(v, found.parts[i].presence)));
  let scores = votes.map((own) => own.map(() => 0));
  const iterations = found.iterations.map(() => {
    const assignment = scores.map(softmax);
    const objects = found.activations.map((_, j) => {
      const shares = assignment.map((own) => own[j]);
      const total = weightedSum(votes.map((own) => own[j]), shares); // s_j
      const squared = dot(total, total) + 1e-8;
      const activation = squared / (1 + squared); // the length of squash(s_j)
      const output = scaled(total, activation / Math.sqrt(squared));
      const mean = scaled(total, 1 / (sum(shares) || 1)); // only to say where the object lies
      return { total, output, activation, mean };
    });
    scores = scores.map((own, i) => own.map((b, j) => b + dot(votes[i][j], objects[j].output)));
    return { assignment, objects };
  });
  const activations = iterations.at(-1).objects.map(({ activation }) => activation);
  return { parts: found.parts, votes, iterations, activations };
}
