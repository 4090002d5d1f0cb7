// A convolution, which is most of the time that any of the networks takes.
// A map is { side, channels, values }, by row, column and channel.

function pad({ side, channels, values }, border) {
  const wide = side + 2 * border;
  const padded = new Float32Array(wide * wide * channels);
  for (let y = 0; y < side; y++) {
    const row = values.subarray(y * side * channels, (y + 1) * side * channels);
    padded.set(row, ((y + border) * wide + border) * channels);
  }
  return padded;
}

// Two positions and four output channels at a time, so that each number read is used again.
export function convolve(map, { weight, bias, kernel, stride, relu }) {
  const input = pad(map, kernel >> 1);
  const inputRow = (map.side + kernel - 1) * map.channels;
  const [side, channels] = [Math.ceil(map.side / stride), bias.length];
  const run = kernel * map.channels;
  const filter = kernel * run;
  const corner = (at) => stride * (Math.floor(at / side) * inputRow + (at % side) * map.channels);
  const values = new Float32Array(side * side * channels);
  const lowest = relu ? 0 : -Infinity;
  function store(at, out, a, b, c, d) {
    const to = at * channels + out;
    values[to] = Math.max(a + bias[out], lowest);
    values[to + 1] = Math.max(b + bias[out + 1], lowest);
    values[to + 2] = Math.max(c + bias[out + 2], lowest);
    values[to + 3] = Math.max(d + bias[out + 3], lowest);
  }
  for (let at = 0; at < side * side; at += 2) {
    const next = Math.min(at + 1, side * side - 1);
    const first = corner(at);
    const apart = corner(next) - first;
    for (let out = 0; out < channels; out += 4) {
      let xa = 0, xb = 0, xc = 0, xd = 0, ya = 0, yb = 0, yc = 0, yd = 0;
      for (let row = 0, w = out * filter; row < kernel; row++) {
        for (let i = first + row * inputRow, end = i + run; i < end; i++, w++) {
          const x = input[i], y = input[i + apart];
          const a = weight[w], b = weight[w + filter];
          const c = weight[w + 2 * filter], d = weight[w + 3 * filter];
          xa += x * a; xb += x * b; xc += x * c; xd += x * d;
          ya += y * a; yb += y * b; yc += y * c; yd += y * d;
        }
      }
      store(at, out, xa, xb, xc, xd);
      store(next, out, ya, yb, yc, yd);
    }
  }
  return { side, channels, values };
}
