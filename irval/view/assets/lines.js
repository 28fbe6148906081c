// The lines that the views show. Each has its `text`, and the `scope` that its values belong to. It may have a `sign`,
// its `number` in the log, its `oldNumber` in the dump before, `notes`, a `twin`, and the `block` that it opens.

import { NOWHERE } from "./log.js";
import { findTwins } from "./rewrites.js";

/** The lines of a dump, as the log has them. */
export function dumpLines(dump) {
  const lines = dump.lines().map((text, at) => ({ text, number: dump.lineAt(at), notes: [], scope: 0 }));
  for (const note of dump.notes) lines[note.at]?.notes.push(note);
  const graphs = dump.graphs();
  for (const [n, graph] of graphs.entries()) {
    for (const line of lines.slice(graph.at, graphs[n + 1]?.at)) line.scope = n;
    for (const node of graph.nodes) {
      if (node.kind === "block" && node.at !== null) lines[node.at].block = node.name;
    }
  }
  return lines;
}

/** The lines of a dump's diff, changed or not. They are printed anew, so a note's columns do not apply to them. */
export function diffLines(dump) {
  const originals = dumpLines(dump);
  let scope = 0;
  const lines = dump.edits().map(({ text, sign, before, at }) => {
    const original = at === NOWHERE ? undefined : originals[at];
    scope = original?.scope ?? scope;
    const notes = (original?.notes ?? []).map((note) => (original.text === text ? note : { ...note, columns: null }));
    const [number, oldNumber] = [original?.number, dump.before.lineAt(before)];
    return { text, sign, number, oldNumber, notes, scope, block: original?.block };
  });
  findTwins(lines);
  return lines;
}

export function indentationOf({ text }) {
  return text.length - text.trimStart().length;
}

export function isAt(line, number) {
  return number !== undefined && (line.number === number || line.oldNumber === number);
}

/** Rows of an old and a new line, for a diff side by side. Twins face each other, where their order allows it. */
export function sideBySide(lines) {
  const rows = [];
  const [removed, added] = [[], []];
  const face = (olds, news) => {
    for (let n = 0; n < Math.max(olds.length, news.length); n += 1) rows.push([olds[n], news[n]]);
  };
  for (const line of lines) {
    if (line.sign === " ") {
      face(removed.splice(0), added.splice(0));
      rows.push([line, line]);
    } else if (line.sign === "-") {
      removed.push(line);
    } else if (line.twin && removed.includes(line.twin)) {
      face(removed.splice(0, removed.indexOf(line.twin)), added.splice(0));
      rows.push([removed.shift(), line]);
    } else {
      added.push(line);
    }
  }
  face(removed, added);
  return rows;
}
