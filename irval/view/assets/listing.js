// The three views of text: a dump, and its diff unified or side by side. Rows are drawn as they come into sight.

import { codeOf, noteBox, valueBox } from "./code.js";
import { classes, html, LazyFiller, plural, setChildren } from "./dom.js";
import { diffLines, dumpLines, indentationOf, isAt, sideBySide } from "./lines.js";
import { linkTo } from "./route.js";

const CHUNK_ROWS = 60;
const ROW_HEIGHT = 20;
const CONTEXT_ROWS = 6;
const SHORTEST_FOLD = 4;

export class Listing {
  #context;
  #filler;
  /** Each row is a list of lines: one, or an old and a new. */
  #rows;
  #isOpen;
  #chunks = [];

  constructor(context) {
    const { dump, view } = context;
    this.#context = context;
    this.#filler = new LazyFiller(context.scroller);
    this.kind = dump.isChanged ? view : "dump";
    this.lines = this.kind === "dump" ? dumpLines(dump) : diffLines(dump);
    this.#rows = this.kind === "split" ? sideBySide(this.lines) : this.lines.map((line) => [line]);
    // The witness against the next pass has values for this dump too.
    const next = dump.shader.dumps.find((later) => later.witness && later.before === dump);
    this.witness = dump.witness ?? (this.kind === "dump" ? next?.witness : undefined);
    this.#isOpen = this.#rows.map(() => this.kind === "dump");
    for (const [n, row] of this.#rows.entries()) {
      if (row.some((line) => this.#isWorthSeeing(line))) this.#openAround(n);
    }
  }

  /** Draws the rows again, and keeps the reader's place. */
  draw() {
    const { scroller } = this.#context;
    const heights = new Map(this.#chunks.map(({ start, end, element }) => [`${start}-${end}`, element.offsetHeight]));
    const top = scroller.scrollTop;
    this.#filler.stop();
    this.#chunks = [];
    const parts = [];
    for (let start = 0, end = 0; start < this.#rows.length; start = end) {
      end = this.#endOfPart(start);
      const height = heights.get(`${start}-${end}`) ?? (end - start) * ROW_HEIGHT;
      parts.push(this.#isOpen[start] ? this.#chunk(start, end, height) : this.#fold(start, end));
    }
    setChildren(scroller, html("div", { class: classes("listing", this.kind, this.witness && "valued") }, parts));
    scroller.scrollTop = top;
    const isInSight = ({ element }) =>
      element.offsetTop < top + scroller.clientHeight && element.offsetTop + element.offsetHeight > top;
    for (const chunk of this.#chunks.filter(isInSight)) this.#filler.fillNow(chunk.element);
  }

  /** Unfolds a line of the log, and scrolls to it if it is out of sight. */
  reveal(number) {
    const n = this.#rows.findIndex((row) => row.some((line) => line && isAt(line, number)));
    if (n < 0) return;
    if (!this.#isOpen[n]) {
      this.#openAround(n);
      this.draw();
    }
    const near = this.#chunks.filter(({ start, end }) => start - CHUNK_ROWS <= n && n < end + CHUNK_ROWS);
    for (const chunk of near) this.#filler.fillNow(chunk.element);
    const { start, element } = near.find((chunk) => chunk.start <= n && n < chunk.end);
    this.#context.scrollTo(element.children[n - start]);
  }

  stop() {
    this.#filler.stop();
  }

  #isWorthSeeing(line) {
    if (this.kind === "dump" || !line) return false;
    const partings = this.witness?.partings ?? [];
    return line.sign !== " " || line.notes.length > 0 || partings.some((number) => isAt(line, number));
  }

  #openAround(n) {
    this.#isOpen.fill(true, Math.max(n - CONTEXT_ROWS, 0), n + CONTEXT_ROWS + 1);
  }

  /** Where the chunk or the fold that starts at a row ends. A fold that would save too little is opened. */
  #endOfPart(start) {
    const change = this.#isOpen.indexOf(!this.#isOpen[start], start);
    const end = change < 0 ? this.#rows.length : change;
    if (end - start < SHORTEST_FOLD) this.#isOpen.fill(true, start, end);
    return this.#isOpen[start] ? Math.min(end, start + CHUNK_ROWS) : end;
  }

  #fold(start, end) {
    const click = () => {
      this.#isOpen.fill(true, start, end);
      this.draw();
      this.#context.scroller.focus(); // The button is gone, and the arrow keys should still scroll.
    };
    return html("button", { class: "fold", click }, `⋯ ${plural(end - start, "unchanged line")}`);
  }

  #chunk(start, end, height) {
    const element = this.#filler.add(html("div", { style: { height: `${height}px` } }), () => {
      element.style.height = "";
      element.append(...this.#rows.slice(start, end).map((row) => this.#row(row)));
    });
    this.#chunks.push({ start, end, element });
    return element;
  }

  #row(row) {
    const sides = { dump: [["number"]], diff: [["oldNumber", "number"]], split: [["oldNumber"], ["number"]] };
    const cells = sides[this.kind].map((fields, n) => this.#cell(row[n], fields));
    return html("div", { class: "row" }, cells);
  }

  /** `fields` names the line numbers that the cell shows. */
  #cell(line, fields) {
    if (!line) return html("div", { class: "line absent" });
    const context = this.#context;
    const isNew = fields.includes("number");
    const isChosen = context.line !== undefined && fields.some((field) => line[field] === context.line);
    const graphLink = { class: "to-graph", tabindex: "-1", href: linkTo(context.dump, "graph", line.number) };
    const code = codeOf(line, context);
    code.style.setProperty("--indent", `${indentationOf(line)}ch`);
    const isCut = this.kind === "split" && line.sign === " " && !isChosen;
    if (isNew && line.block) code.append(html("a", graphLink, "graph"));
    const values = html("span", { class: "values" }, this.#values(line, fields));
    const notes = isNew && line.notes.map((note) => noteBox(note, context.log));
    return html(
      "div",
      {
        class: classes("line", { "+": "added", "-": "removed" }[line.sign], isChosen && "chosen", isCut && "cut"),
        title: isCut && line.text.trim(),
      },
      fields.map((field) => this.#gutter(line[field])),
      html("span", { class: "sign" }, line.sign),
      this.kind === "split"
        ? html("div", { class: "body" }, code, this.#isWorthValues(line) && values, notes)
        : [html("div", { class: "body" }, code, notes), values],
    );
  }

  /** Side by side, values take a row beneath their line. So a shared line shows them only if they differ. */
  #isWorthValues(line) {
    const values = this.witness?.values ?? {};
    return this.#isWorthSeeing(line) || values[line.oldNumber] !== values[line.number];
  }

  #gutter(number) {
    const href = number && linkTo(this.#context.dump, this.#context.view, number);
    return html("a", { class: "gutter", href, tabindex: "-1" }, number && String(number));
  }

  /** A line that both dumps share shows both of its values only if they differ. */
  #values(line, fields) {
    const witness = this.witness;
    const boxes = fields.map((field) => valueBox(witness, line[field]));
    const [before, after] = boxes;
    if (!before || !after) return boxes;
    if (before.textContent === after.textContent) return [after];
    return [html("span", { class: "differing" }, witness.values[line.oldNumber], " → "), after];
  }
}
