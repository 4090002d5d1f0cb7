// Small functions of numbers that the chapters share.

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const mix = (a, b, share) => a + (b - a) * share;
export const sigmoid = (x) => 1 / (1 + Math.exp(-x));
export const radians = (degrees) => (degrees * Math.PI) / 180;
export const degrees = (y, x) => (Math.atan2(y, x) * 180) / Math.PI;

export function dot(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

export function softmax(scores) {
  const largest = Math.max(...scores);
  const powers = scores.map((score) => Math.exp(score - largest));
  const total = sum(powers);
  return powers.map((power) => power / total);
}

/** Bytes from base64. A loop is many times faster than `Uint8Array.from`. */
export function bytesOf(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

export const floatsOf = (text) => new Float32Array(bytesOf(text).buffer);

/** The function that takes `from` to `to`, each a pair of ends. */
export const linear = (from, to) => (value) => mix(...to, (value - from[0]) / (from[1] - from[0]));
