// Making elements. Text goes in only as text nodes, so nothing in a log can become markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export function byId(id) {
  return document.getElementById(id);
}

/** An HTML element. An attribute that is a function listens to the event of its name. Falsy children are left out. */
export function html(tag, attributes, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return populate(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

export function setChildren(element, ...children) {
  element.replaceChildren();
  return populate(element, {}, children);
}

function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (name === "style") {
      Object.assign(element.style, value);
    } else if (value || value === 0) {
      element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(2)) {
    if (child) element.append(child);
  }
  return element;
}

/** A class attribute, of those names that are not falsy. */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

export function plural(count, noun, nouns = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;
}

/** Calls the function of an element only when that comes near the visible part of `scroller`. */
export class LazyFiller {
  #fills = new Map();
  #observer;

  constructor(scroller) {
    const fillVisible = (entries) => {
      for (const entry of entries) {
        if (entry.isIntersecting) this.fillNow(entry.target);
      }
    };
    this.#observer = new IntersectionObserver(fillVisible, { root: scroller, rootMargin: "800px" });
  }

  add(element, fill) {
    this.#fills.set(element, fill);
    this.#observer.observe(element);
    return element;
  }

  fillNow(element) {
    const fill = this.#fills.get(element);
    if (!fill) return;
    this.#fills.delete(element);
    this.#observer.unobserve(element);
    fill(element);
  }

  stop() {
    this.#fills.clear();
    this.#observer.disconnect();
  }
}
