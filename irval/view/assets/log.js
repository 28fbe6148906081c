// The log, as `irval/view/data.py` packed it. A position counts a dump's lines from 0; a line number is the log's.

import { byId } from "./dom.js";
import { sums, unpackLines } from "./packing.js";

export const NOWHERE = -1;

export async function loadLog() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  const log = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  log.lines = unpackLines(log.lines);
  log.dumps = log.dumps.map((fields, index) => new Dump(log, fields, index));
  for (const shader of log.shaders) {
    shader.dumps = shader.dumps.map((index) => log.dumps[index]);
    for (const dump of shader.dumps) dump.shader = shader;
  }
  for (const finding of log.findings) {
    finding.dump = log.dumps[finding.dump];
    finding.dump.findings.push(finding);
  }
  return log;
}

/** The dumps that have a line, or a pass's name, that `isWanted`. Each distinct line is tried only once. */
export function dumpsWith(log, isWanted) {
  const lines = log.lines.map(isWanted);
  const texts = log.texts.map((text) => sums(text).some((number) => lines[number]));
  return new Set(log.dumps.filter((dump) => texts[dump.textNumber] || isWanted(dump.title)));
}

class Dump {
  #log;
  #fields;
  #numbers;

  constructor(log, fields, index) {
    const { pass, unprinted, status, failedInMesa, size, line, notes, run } = fields;
    Object.assign(this, { pass, unprinted, status, failedInMesa, size, line, notes, run });
    this.#log = log;
    this.#fields = fields;
    this.#numbers = fields.numbers && sums(fields.numbers);
    /** From 1, as `irval dumps` counts. */
    this.number = index + 1;
    this.textNumber = fields.text;
    this.findings = [];
  }

  get title() {
    return this.pass ?? `dump ${this.number}`;
  }

  /** The previous dump of the same shader, if there is one. */
  get before() {
    return this.#log.dumps[this.#fields.before];
  }

  get isChanged() {
    return this.#fields.diff !== null;
  }

  get witness() {
    return this.run?.kind === "witness" ? this.run : undefined;
  }

  get isGuilty() {
    return this.findings.some((finding) => finding.kind === "guilty");
  }

  /** `error`, `warning` or nothing: the worst that is known of this dump. */
  get severity() {
    if (this.status === "invalid" || this.failedInMesa || this.witness) return "error";
    return this.status !== "valid" || this.notes.length > 0 ? "warning" : "";
  }

  /** Whether the timeline may fold it away: the pass changed nothing, and there is nothing new to say. */
  get isQuiet() {
    const before = this.before;
    if (!before || this.isChanged || this.findings.length > 0 || this.run?.kind === "not-compared") return false;
    return this.severity === before.severity && this.notes.length === before.notes.length;
  }

  lines() {
    return this.#lookUp(this.#log.texts[this.textNumber]);
  }

  /** The number of the line at a position; undefined for `NOWHERE`. */
  lineAt(position) {
    if (position === NOWHERE || position === null) return undefined;
    return this.#numbers ? this.#numbers[position] : this.line + position;
  }

  graphs() {
    return JSON.parse(this.#log.graphs[this.#fields.graphs]);
  }

  /** Every line of the diff from the dump before, with its position in each of the two. Empty if nothing changed. */
  edits() {
    if (!this.isChanged) return [];
    const diff = this.#log.diffs[this.#fields.diff];
    const [olds, news] = [sums(diff.old).values(), sums(diff.new).values()];
    const own = this.lines();
    return this.#lookUp(diff.lines).map((text, n) => {
      const sign = diff.signs[n];
      const before = sign === "+" ? NOWHERE : olds.next().value;
      const at = sign === "-" ? NOWHERE : news.next().value;
      return { text: text || own[at], sign, before, at };
    });
  }

  countEdits(sign) {
    return this.isChanged ? this.#log.diffs[this.#fields.diff].signs.split(sign).length - 1 : 0;
  }

  #lookUp(differences) {
    return sums(differences).map((number) => this.#log.lines[number]);
  }
}
