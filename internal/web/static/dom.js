// Views describe elements with h, and render makes the page match. Elements
// that stay are changed in place, so a refresh keeps focus, selection and scroll.
// Strings only ever become text nodes and attribute values.

/** Characters that a terminal would obey, or that hide or reorder text. */
const unseen = /((?![\n\t])[\p{C}\p{Zl}\p{Zp}])/u;

function escaped(character) {
  const code = character.codePointAt(0);
  const [prefix, digits] = code < 0x80 ? ["\\x", 2] : code < 0x10000 ? ["\\u", 4] : ["\\U", 8];
  return prefix + code.toString(16).padStart(digits, "0");
}

const visible = (text, mark) => text.split(unseen).map((part, i) => (i % 2 ? mark(escaped(part)) : part));

/** Flattens children. Falsy ones are left out, so that `condition && child` works. */
function flatten(children) {
  return children.flat(Infinity).filter(Boolean).flatMap((child) =>
    typeof child === "string" ? visible(child, (text) => h("span.escape", {}, text)).filter(Boolean) : child);
}

/**
 * Describes an element: h("a.name", {href}, "text"). Attributes named on… are
 * handlers, and `key` tells an element from siblings that come and go.
 */
export function h(selector, { key, ...attributes }, ...children) {
  const [tag, ...classes] = selector.split(".");
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || undefined;
  return { tag, identity: `${selector} ${key ?? ""}`, attributes, children: flatten(children) };
}

const descriptions = new WeakMap();
const identityOf = (description) => description?.identity ?? "text";

/** Makes the children of parent match. If that removes the focus, its section takes it. */
export function render(parent, ...children) {
  const focused = document.activeElement;
  const section = focused?.parentElement?.closest("[tabindex]");
  patchChildren(parent, flatten(children));
  if (focused && focused !== document.activeElement) {
    (focused.isConnected ? focused : section)?.focus({ preventScroll: true });
  }
}

function patchChildren(parent, children) {
  const spare = Map.groupBy(parent.childNodes, (node) => identityOf(descriptions.get(node)));
  const nodes = children.map((child) => spare.get(identityOf(child))?.shift() ?? create(parent, child));
  [...spare.values()].flat().forEach((node) => node.remove());
  nodes.forEach((node, i) => {
    patch(node, children[i]);
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
}

function patch(node, description) {
  if (typeof description === "string") {
    if (node.data !== description) node.data = description;
    return;
  }
  const before = descriptions.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...description.attributes })) {
    const value = description.attributes[name];
    if (value === before[name]) continue;
    if (name.startsWith("on") || name === "selected") node[name] = value;
    else if (value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : visible(String(value), String).join(""));
  }
  descriptions.set(node, description);
  patchChildren(node, description.children);
}
