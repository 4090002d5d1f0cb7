// Operations on maps, each as PyTorch does it.
// A map is { side, channels, values }, with its values by row, column and channel.

/** `value(y, x, channel)` gives each entry. */
export function makeMap(side, channels, value) {
  const values = new Float32Array(side * side * channels);
  for (let y = 0, i = 0; y < side; y++) {
    for (let x = 0; x < side; x++) {
      for (let c = 0; c < channels; c++) values[i++] = value(y, x, c);
    }
  }
  return { side, channels, values };
}

/** `change(value, channel, position)` gives each new entry. */
export function changeMap({ side, channels, values }, change) {
  const changed = new Float32Array(values.length);
  for (let at = 0, i = 0; at < side * side; at++) {
    for (let c = 0; c < channels; c++, i++) changed[i] = change(values[i], c, at);
  }
  return { side, channels, values: changed };
}

/** Outside the map, the nearest entry. */
export function entry({ side, channels, values }, y, x, channel = 0) {
  const [row, column] = [Math.min(Math.max(y, 0), side - 1), Math.min(Math.max(x, 0), side - 1)];
  return values[(row * side + column) * channels + channel];
}

export const addMaps = (a, b) => {
  return changeMap(a, (value, c, at) => value + b.values[at * a.channels + c]);
};

// Loops, since a typed array's own `reduce` is several times slower.
export function meanOf(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total / values.length;
}

export function maxOf(values) {
  let most = -Infinity;
  for (let i = 0; i < values.length; i++) most = Math.max(most, values[i]);
  return most;
}

/** The lower of the two middle values. */
export const medianOf = (values) => Float32Array.from(values).sort()[(values.length - 1) >> 1];

/** All channels at one position. */
export const atPosition = ({ channels, values }, at) => {
  return values.subarray(at * channels, (at + 1) * channels);
};

/** Each channel as a map of its own. */
export function splitChannels({ side, channels, values }) {
  return Array.from({ length: channels }, (_, c) => {
    return makeMap(side, 1, (y, x) => values[(y * side + x) * channels + c]);
  });
}

/** One channel, from `pool` of all the channels at each position. */
export function poolChannels(map, pool) {
  return makeMap(map.side, 1, (y, x) => pool(atPosition(map, y * map.side + x)));
}

/** Half the side, from `pool` of each 2×2 block. */
export function halve(map, pool) {
  return makeMap(map.side / 2, map.channels, (y, x, c) => {
    const corner = (dy, dx) => entry(map, 2 * y + dy, 2 * x + dx, c);
    return pool([corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1)]);
  });
}

/** Twice the side, bilinearly: three parts of the cell itself to one of its nearer neighbour. */
export function double({ side, channels, values }) {
  const nearer = (n) => Math.min(Math.max((n >> 1) + (n % 2 ? 1 : -1), 0), side - 1);
  const start = (y, x) => (y * side + x) * channels;
  const doubled = new Float32Array(4 * values.length);
  for (let y = 0, i = 0; y < 2 * side; y++) {
    for (let x = 0; x < 2 * side; x++) {
      const own = start(y >> 1, x >> 1), beside = start(y >> 1, nearer(x));
      const above = start(nearer(y), x >> 1), across = start(nearer(y), nearer(x));
      for (let c = 0; c < channels; c++) {
        const sides = values[beside + c] + values[above + c];
        doubled[i++] = (9 * values[own + c] + 3 * sides + values[across + c]) / 16;
      }
    }
  }
  return { side: 2 * side, channels, values: doubled };
}

/** A weighted mean of each 3×3 block. The three weights serve for rows and for columns. */
export function smooth(map, [before, own, after]) {
  return makeMap(map.side, map.channels, (y, x, c) => {
    const along = (row) => {
      const [left, right] = [entry(map, row, x - 1, c), entry(map, row, x + 1, c)];
      return before * left + own * entry(map, row, x, c) + after * right;
    };
    return (
      (before * along(y - 1) + own * along(y) + after * along(y + 1)) / (before + own + after) ** 2
    );
  });
}

/** The median of the two-pixel border, which on a skin photograph is the skin's tone. */
export function borderColour(image) {
  const { side } = image;
  const outer = (n) => n < 2 || n >= side - 2;
  return splitChannels(image).map(({ values }) => {
    return medianOf(values.filter((_, at) => outer(at % side) || outer(Math.floor(at / side))));
  });
}

/** Blends an image to a colour, by a map of one channel. */
export function blend(image, colour, cover) {
  return changeMap(image, (value, c, at) => value + cover.values[at] * (colour[c] - value));
}
