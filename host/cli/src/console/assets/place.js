// The address holds all that is on view, so that Back, a reload and a link that is passed on all show the same.

/** These stay as they are when a link leads to another view. */
const LASTING = ["search", "utc"];

const parse = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

export const place = () => parse(location.hash);

/** The address of a view. Empty parameters are left out. */
export const address = (parameters) =>
  `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

/** Changes some parameters, as a step that Back undoes. */
export function go(changes) {
  location.hash = address({ ...place(), ...changes });
}

/** The same without a step, for typing. */
export const amend = (changes) => history.replaceState(null, "", address({ ...place(), ...changes }));

/** Opens another view. */
export function visit(parameters) {
  const lasting = Object.fromEntries(LASTING.map((name) => [name, place()[name]]));
  location.hash = address({ ...parameters, ...lasting });
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(parse(link.hash));
  scrollTo(0, 0);
});
