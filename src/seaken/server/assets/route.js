// The address. Its fragment holds the whole state of the view, so that every view can be shared.

export const readRoute = () => ({ view: "ships", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

function encodeRoute(route) {
  const entries = Object.entries(route).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return `#${String(new URLSearchParams(entries)).replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
}

/** Return the address of another view, at the current time unless `route` has its own. */
export const buildAddress = (route) => encodeRoute({ view: null, time: readRoute().time, ...route });

export const createLink = (route, ...children) => createElement("a", { href: buildAddress(route) }, ...children);

export function navigateTo(route) {
  location.hash = buildAddress(route);
}

/** Change keys of the current view, and render it again. */
export function updateRoute(changes) {
  location.hash = encodeRoute({ ...readRoute(), ...changes });
}

/** Record keys in the address, without a history entry and without rendering. */
export function recordRoute(changes) {
  history.replaceState(null, "", encodeRoute({ ...readRoute(), ...changes }));
}
