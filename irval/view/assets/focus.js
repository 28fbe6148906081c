// What the reader is looking for: a value or a block that was chosen, or else a search's text.

import { plural } from "./dom.js";
import { dumpsWith } from "./log.js";

/** Each focus finds the `ranges` to mark in a line, and can `describe` the lines that have any. */
export class NameFocus {
  #lexer;

  constructor(lexer, name, scope) {
    this.#lexer = lexer;
    this.name = name;
    this.scope = scope;
  }

  ranges(line) {
    const tokens = line.scope === this.scope ? this.#lexer.mentions(line.text, this.name) : [];
    const isDefining = (n) => n === 0 && this.isDefinedBy(line);
    return tokens.map(({ start, text }, n) => [start, start + text.length, isDefining(n) ? "definition" : "use"]);
  }

  isDefinedBy(line) {
    if (line.scope !== this.scope) return false;
    if (line.block === undefined) return this.#lexer.defines(line.text, this.name);
    return this.#lexer.tokens(line.text).find((token) => token.kind === "Name Label")?.text === this.name;
  }

  /** In a diff, the new dump's definition comes before a removed one. */
  definition(lines) {
    const all = lines.filter((line) => this.isDefinedBy(line));
    return all.find((line) => line.sign !== "-") ?? all[0];
  }

  describe(found) {
    const definition = this.definition(found);
    const place = definition ? `is defined at line ${definition.number ?? definition.oldNumber}` : "has no definition";
    const uses = found.filter((line) => this.ranges(line).some(([, , kind]) => kind === "use"));
    const removed = uses.filter((line) => line.sign === "-").length;
    const gone = removed > 0 ? `, and ${plural(removed, "removed line")}` : "";
    return `${this.name} ${place}; used on ${plural(uses.length - removed, "line")}${gone}`;
  }
}

export class SearchFocus {
  #pattern;

  constructor(text, log) {
    this.#pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
    /** Those of the whole log that have the text. */
    this.dumps = dumpsWith(log, (line) => this.isIn(line));
  }

  isIn(text) {
    return text.search(this.#pattern) >= 0;
  }

  ranges(line) {
    return [...line.text.matchAll(this.#pattern)].map(({ index, 0: text }) => [index, index + text.length, "hit"]);
  }

  describe(found) {
    return `Found on ${plural(found.length, "line")} here, and in ${plural(this.dumps.size, "dump")} of the log`;
  }
}
