// The list of shaders, and the timeline of one of them.

import { drawChart } from "./chart.js";
import { byId, classes, html, plural, setChildren } from "./dom.js";
import { linkTo } from "./route.js";

export function shaderTitle(shader) {
  return [shader.stage ?? "shader", shader.name, shader.label].filter(Boolean).join(" ");
}

/** The dump that shows most of what became of a shader. */
export function mainDump({ dumps }) {
  return dumps.find((dump) => dump.isGuilty) ?? dumps.find((dump) => dump.severity === "error") ?? dumps[0];
}

function badge(severity, text) {
  return html("span", { class: `badge ${severity}` }, text);
}

function dumpBadge(dump) {
  if (dump.isGuilty) return badge("guilty", "guilty");
  if (dump.status !== "valid") return badge(dump.severity, dump.status);
  if (dump.failedInMesa) return badge("error", "failed");
  if (dump.run?.kind === "not-compared") return badge("plain", "not compared");
  return dump.severity && badge(dump.severity, dump.witness ? "differs" : "warning");
}

/** A pass that printed no dump is its name. Those and the quiet dumps are gathered into lists. */
function timelineItems(shader) {
  const items = [];
  const fold = (item) => (Array.isArray(items.at(-1)) ? items.at(-1).push(item) : items.push([item]));
  for (const dump of shader.dumps) {
    for (const name of dump.unprinted) fold(name);
    if (dump.isQuiet) fold(dump);
    else items.push(dump);
  }
  return items;
}

export class Sidebar {
  #shaderLinks = new Map();
  #passLinks = new Map();
  #shader;
  #search;

  constructor(log) {
    for (const [n, shader] of log.shaders.entries()) this.#shaderLinks.set(shader, this.#shaderLink(shader, n + 1));
    setChildren(byId("shaders"), html("h2", {}, plural(log.shaders.length, "shader")), [...this.#shaderLinks.values()]);
  }

  /** `search` marks the passes that have its text in their names or their dumps. */
  show(dump, search) {
    if (dump.shader !== this.#shader || search !== this.#search) {
      this.#shader = dump.shader;
      this.#search = search;
      this.#markShaders();
      this.#drawPasses();
    }
    drawChart(byId("chart"), dump);
    for (const link of document.querySelectorAll("aside [aria-current]")) link.removeAttribute("aria-current");
    this.#passLinks.get(dump).closest("details")?.setAttribute("open", "");
    for (const link of [this.#shaderLinks.get(dump.shader), this.#passLinks.get(dump)]) {
      link.setAttribute("aria-current", "true");
      link.scrollIntoView({ block: "nearest" });
    }
  }

  #markShaders() {
    const search = this.#search;
    for (const [shader, link] of this.#shaderLinks) {
      const isFound =
        !search || search.isIn(shaderTitle(shader)) || shader.dumps.some((dump) => search.dumps.has(dump));
      link.classList.toggle("missed", !isFound);
    }
  }

  /** Many shaders have one name, so each has its `number` too. */
  #shaderLink(shader, number) {
    const dump = mainDump(shader);
    const isWarned = shader.dumps.some((each) => each.severity);
    return html(
      "a",
      { href: linkTo(dump), title: `${shaderTitle(shader)}, from line ${shader.dumps[0].line}` },
      html("span", { class: "count" }, String(number)),
      html("span", { class: "title" }, shaderTitle(shader)),
      dump.severity === "error" ? badge("error", "broken") : isWarned && this.#warningBadge(shader),
      html("span", { class: "count" }, plural(shader.dumps.length, "dump")),
    );
  }

  #warningBadge(shader) {
    return badge("warning", shader.isLeftovers ? "incomplete" : "warning");
  }

  #drawPasses() {
    this.#passLinks.clear();
    const items = timelineItems(this.#shader);
    setChildren(
      byId("passes"),
      items.map((item) => (Array.isArray(item) ? this.#foldedPasses(item) : this.#passLink(item))),
    );
  }

  #foldedPasses(items) {
    const isFound = (name) => this.#search?.isIn(name);
    const title = "The log names this pass here, with no dump. It may have run on another shader.";
    const rows = items.map((item) =>
      typeof item === "string"
        ? html("span", { class: classes("unprinted", isFound(item) && "found"), title }, item)
        : this.#passLink(item),
    );
    const summary = html("summary", {}, `${plural(items.length, "pass", "passes")} without a change`);
    return html("details", { open: items.some((item) => isFound(item.title ?? item)) }, summary, rows);
  }

  #passLink(dump) {
    const search = this.#search;
    const growth = dump.before ? dump.size - dump.before.size : 0;
    const link = html(
      "a",
      { href: linkTo(dump), class: search && (search.dumps.has(dump) ? "found" : "missed"), title: dump.title },
      html("span", { class: "title" }, dump.title),
      dumpBadge(dump),
      growth !== 0 &&
        html("span", { class: growth > 0 ? "more" : "fewer" }, `${growth > 0 ? "+" : "−"}${Math.abs(growth)}`),
      html("span", { class: "count" }, String(dump.size)),
    );
    this.#passLinks.set(dump, link);
    return link;
  }
}
