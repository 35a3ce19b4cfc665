// Addresses of views, such as `#/client?id=pump-1`. They are in the fragment, so the broker serves one page.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * What a view is given. `signal` aborts when the view is left.
 * @typedef {{ params: URLSearchParams, signal: AbortSignal }} Visit
 */

/**
 * `path` with the parameters that have a value.
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, `${value}`]]));
  // A space must not become `+`: the API takes a level of just that for a wildcard left unescaped.
  const text = new URLSearchParams(pairs).toString().replaceAll("+", "%20");
  return text ? `${path}?${text}` : path;
}

/** @param {string} view @param {Query} [query] */
export function href(view, query = {}) {
  return withQuery(`#/${view}`, query);
}

export function currentRoute() {
  const [, view = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

/** Opens a view, afresh if it is open already. @param {string} view @param {Query} [query] */
export function go(view, query) {
  const target = href(view, query);
  if (location.hash === target) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}

/** Puts the state of the open view in the address, for a reload or a colleague. @param {Query} query */
export function remember(query) {
  const { view, params } = currentRoute();
  history.replaceState(null, "", href(view, { ...Object.fromEntries(params), ...query }));
}
