// Makes one action one step of Back.
//
// Streamlit adds a history entry for each change to the address: two for a change of page, and one
// for merely completing an address. Here only the first change after an action adds an entry.

function install() {
  const push = history.pushState.bind(history);
  const known = { query: new URLSearchParams(location.search) }; // as the server last had it
  let acted = false;
  for (const type of ["pointerdown", "click", "keydown", "change"]) {
    addEventListener(type, () => (acted = true), { capture: true });
  }
  addEventListener("popstate", () => {
    acted = false;
    known.query = new URLSearchParams(location.search);
  });
  history.pushState = (entry, title, address) => {
    const url = new URL(address, location);
    const sent = new URLSearchParams(url.search);
    if (url.pathname === location.pathname) {
      // What a component set or removed with replaceState never reached the server. Keep it so.
      const shown = new URLSearchParams(location.search);
      for (const key of new Set([...shown.keys(), ...sent.keys()])) {
        const [value, before] = [shown.get(key), known.query.get(key)];
        if (value === before || sent.get(key) !== before) continue;
        if (value === null) url.searchParams.delete(key);
        else url.searchParams.set(key, value);
      }
    }
    known.query = sent;
    if (url.href === location.href) return;
    if (acted) push(entry, title, url);
    else history.replaceState(entry, title, url);
    acted = false;
  };
  return known;
}

export default function ({ data }) {
  if (window.aocHistory) return;
  const known = (window.aocHistory = install());
  // The first address is completed here, since the server's change could arrive before `install`.
  const url = new URL(location);
  for (const [key, value] of Object.entries(data.complete)) {
    for (const query of [url.searchParams, known.query]) {
      if (value === null) query.delete(key);
      else query.set(key, value);
    }
  }
  history.replaceState(history.state, "", url);
}
