// Requests to the service, and the conversions of its timestamps.

export const toSeconds = (text) => (text ? Date.parse(text) / 1000 : null);
export const toIsoTime = (seconds) => `${new Date(seconds * 1000).toISOString().slice(0, 19)}Z`;
export const formatTime = (text) => text && formatTimestamp(toSeconds(text));

/** Return the JSON of `api/PATH`. A rejection has the server's message, and its `status`. */
export async function fetchJson(path, parameters = {}, options = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined));
  // Relative to `location`, which omits any credentials in the address: fetch rejects those.
  const response = await fetch(new URL(`api/${path}?${query}`, location.origin + location.pathname), options);
  if (response.ok) return response.json();
  const { error = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { status: response.status });
}

export const postJson = (path, body) => fetchJson(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** Handles the rejection of a request for something that may not exist. */
export function ignoreNotFound(error) {
  if (error.status !== 404) throw error;
  return null;
}
