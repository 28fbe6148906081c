// One line of NIR: highlighted, with its marks and its notes.

import { classes, html } from "./dom.js";
import { isChoosable } from "./lexer.js";
import { rewrittenRanges } from "./rewrites.js";

/** The text of a line from column `from` on. A click on a value or a block reaches `main.js` through `data-name`. */
export function codeOf(line, context, from = 0) {
  const underlines = line.notes.filter((note) => note.columns).map((note) => [...note.columns, note.severity]);
  const ranges = [...underlines, ...rewrittenRanges(line), ...(context.focus?.ranges(line) ?? [])];
  const tokens = context.lexer.tokens(line.text).filter((token) => token.start >= from);
  return html(
    "code",
    { "data-scope": line.scope },
    tokens.map((token) => tokenSpan(token, ranges)),
  );
}

function tokenSpan(token, ranges) {
  const [start, end] = [token.start, token.start + token.text.length];
  const touching = ranges.filter(([first, last]) => first < end && last > start);
  const edges = touching.flatMap(([first, last]) => [Math.max(first, start), Math.min(last, end)]);
  const cuts = [...new Set([start, end, ...edges])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((cut, n) => {
    const text = token.text.slice(cuts[n] - start, cut - start);
    const marks = touching.filter(([first, last]) => first < cut && last > cuts[n]).map(([, , kind]) => kind);
    return marks.length > 0 ? html("mark", { class: classes(...marks) }, text) : text;
  });
  return html("span", { class: token.kind, "data-name": isChoosable(token) && token.text }, pieces);
}

/** An error or a warning. It opens to give its rule's reason. */
export function noteBox(note, log) {
  const heading = [html("b", {}, `${note.severity}[${note.rule}]`), ` ${note.message}`];
  const attributes = { class: `note ${note.severity}` };
  if (!Object.hasOwn(log.reasons, note.rule)) return html("div", attributes, heading);
  return html("details", attributes, html("summary", {}, heading), html("p", {}, log.reasons[note.rule]));
}

/** What the witness's invocation saw at a line of the log. */
export function valueBox(witness, number) {
  const value = witness?.values[number];
  if (!value) return undefined;
  const isFirst = witness.partings.includes(number);
  return html(
    "span",
    { class: classes("value", isFirst && "first") },
    value,
    isFirst && " ◀\u00a0first\u00a0to\u00a0differ",
  );
}
