// What the page says in words: about the whole log, and above the view about one pass.

import { noteBox } from "./code.js";
import { byId, html, plural, setChildren } from "./dom.js";
import { linkTo, linkToFinding, linkToView, VIEW_TITLES } from "./route.js";
import { shaderTitle } from "./sidebar.js";

const FINDING_TONES = { guilty: "error", unexplained: "error", recovery: "good" };
const READING_TROUBLES = {
  truncated: "This dump is cut short.",
  unreadable: "Part of this dump could not be read.",
};

function banner(tone, ...children) {
  return html("div", { class: `banner ${tone}` }, children);
}

function findingBanner(finding) {
  const link = html("a", { href: linkToFinding(finding) }, `line ${finding.line}`);
  const witness = finding.kind === "guilty" && finding.dump.witness;
  return banner(
    FINDING_TONES[finding.kind],
    html("b", {}, finding.text),
    link,
    witness && html("pre", {}, witness.text),
  );
}

/** The conclusion of `irval blame`, which opens to list its findings. */
export function drawConclusion(log) {
  const isBroken = log.dumps.some((dump) => dump.severity === "error");
  const isDoubtful = log.error || log.threadsMix || log.dumps.some((dump) => dump.severity);
  const button = setChildren(byId("conclusion"), `${plural(log.dumps.length, "dump")}: ${log.conclusion}`);
  button.classList.toggle("error", isBroken);
  button.classList.toggle("warning", Boolean(isDoubtful) && !isBroken);
  const popover = setChildren(
    byId("findings"),
    html("h2", {}, "Findings"),
    html("p", {}, button.textContent),
    log.findings.map(findingBanner),
    log.remarks.map((remark) => html("p", {}, remark)),
  );
  popover.addEventListener("click", (event) => event.target.closest("a") && popover.hidePopover());
}

export function drawHeading({ dump, view, line }) {
  const tabs = Object.entries(VIEW_TITLES).map(([name, title]) =>
    html("a", { href: linkToView({ dump, line }, name), "aria-current": name === view && "true" }, title),
  );
  const facts = [
    shaderTitle(dump.shader),
    `dump ${dump.number}`,
    `line ${dump.line}`,
    plural(dump.size, "instruction"),
  ];
  setChildren(
    byId("heading"),
    html("div", {}, html("h2", {}, dump.title), html("p", {}, facts.join(" · "))),
    dump.isChanged && html("span", { class: "more", title: "Lines added" }, `+${dump.countEdits("+")}`),
    dump.isChanged && html("span", { class: "fewer", title: "Lines removed" }, `−${dump.countEdits("-")}`),
    html("nav", { "aria-label": "Views" }, tabs),
  );
}

/** `shown` is the view, which may have no place for some of the dump's notes. Those go here. */
export function drawBanners({ log, dump, view }, shown) {
  const lines = shown.kind === "graph" ? [] : shown.lines;
  const placed = new Set(lines.flatMap((line) => line.notes.map((note) => `${note.at} ${note.message}`)));
  const unplaced = dump.notes.filter((note) => !placed.has(`${note.at} ${note.message}`));
  const trouble = READING_TROUBLES[dump.status];
  setChildren(
    byId("banners"),
    log.error && banner("warning", log.error),
    log.threadsMix && banner("warning", "Threads mix their lines in this log, so its errors and diffs may mislead."),
    dump.findings.map(findingBanner),
    dump.findings.length === 0 && dump.status === "invalid" && banner("error", "The shader is still invalid."),
    dump.failedInMesa && banner("error", "Mesa says that validation failed here."),
    trouble && banner("warning", trouble, !dump.before && " It is not compared with any other."),
    dump.run && !dump.witness && banner(dump.run.kind === "compared" ? "quiet" : "warning", dump.run.text),
    shown.kind !== view && !trouble && banner("quiet", whyNoDiff(dump)),
    unplaced.map((note) => noteBox(note, log)),
  );
}

function whyNoDiff(dump) {
  if (!dump.before) return "No earlier dump of this shader is known, so there is no diff.";
  return `The shader is the same as in dump ${dump.before.number}. Numbering and comments do not count.`;
}

/** The last line: what was found, or else what the view's marks mean. */
export function drawStatus({ dump, focus }, shown, found) {
  const before = dump.before;
  const parts = [];
  if (focus) {
    const keys = focus.name
      ? "n and N go through them, d to the definition"
      : "n and N go through them, then on to other passes";
    parts.push(html("b", {}, focus.describe(found)), `${keys}; Esc clears`);
  } else if (shown.kind === "graph") {
    const legend = { repeat: "repeat", break: "break", leave: "return or goto" };
    parts.push(Object.entries(legend).map(([kind, text]) => html("span", { class: `key ${kind}` }, text)));
  } else if (shown.kind !== "dump") {
    const link = html("a", { href: linkTo(before, "dump") }, `dump ${before.number} (${before.title})`);
    parts.push(html("span", {}, "Changes from ", link, ", in this dump's numbering"));
  } else if (shown.witness) {
    parts.push(
      `On the right are the values in the invocation that ${dump.witness ? "this" : "the next"} pass got wrong.`,
    );
  } else {
    parts.push("Click a value to mark its definition and uses. Press ? for the keys.");
  }
  setChildren(byId("status"), parts);
}
