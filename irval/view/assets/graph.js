// The view of the control flow. A block shows its first instructions, and links to its text.

import { codeOf } from "./code.js";
import { classes, html, LazyFiller, plural, setChildren, svg } from "./dom.js";
import { layOut } from "./layout.js";
import { dumpLines, indentationOf } from "./lines.js";
import { linkTo } from "./route.js";

// These agree with `.block` in graph.css.
const BLOCK_LINE_HEIGHT = 16;
const BLOCK_HEADING_HEIGHT = 24;
const BLOCK_PADDING = 20;
const CAPTION_HEIGHT = 30;
const CHARACTER_WIDTH = 6.7;

const MOST_BLOCK_LINES = 9;
const NARROWEST_BLOCK = 56;
const WIDEST_BLOCK = 330;
const ZOOM_STEP = 1.25;
const SMALLEST_OPENING_ZOOM = 0.7;

export class GraphView {
  #context;
  #filler;
  #blocks = [];
  #width = 0;
  #height = 0;
  #zoom;
  #element;

  constructor(context) {
    const { dump } = context;
    this.#context = context;
    this.#filler = new LazyFiller(context.scroller);
    this.kind = "graph";
    this.lines = dumpLines(dump);
    for (const { sign, at } of dump.edits()) {
      if (sign === "+" && this.lines[at]) this.lines[at].isAdded = true;
    }
    const largestFirst = dump.graphs().sort((one, other) => other.nodes.length - one.nodes.length);
    const figures = largestFirst.map((graph) => this.#figure(graph));
    const absence = html("p", { class: "empty" }, "No function of this dump could be read, so there is no graph.");
    this.#element = html("div", { class: "graphs" }, figures.length > 0 ? figures : absence);
    setChildren(context.scroller, this.#element, this.#buttons());
    this.#setZoom(Math.max(this.#fittingZoom(), SMALLEST_OPENING_ZOOM));
    this.#blocks[0]?.element.scrollIntoView({ block: "nearest", inline: "center" });
    context.scroller.scrollTop = 0;
  }

  draw() {
    this.#filler.stop();
    const chosen = this.#blockAt(this.#context.line);
    for (const block of this.#blocks) {
      block.element.classList.toggle("chosen", block === chosen);
      this.#filler.add(block.element, () => this.#fill(block));
    }
  }

  reveal(number) {
    const block = this.#blockAt(number);
    if (block) this.#context.scrollTo(block.element);
  }

  stop() {
    this.#filler.stop();
  }

  #blockAt(number) {
    return this.#blocks.find(({ lines, label }) => [label, ...lines].some((line) => number && line?.number === number));
  }

  #figure(graph) {
    const { width, height, edges } = layOut(graph, (node) => this.#addBlock(node));
    const frames = graph.nodes.filter((node) => node.kind === "loop").map(loopFrame);
    const blocks = graph.nodes.filter((node) => node.kind === "block");
    for (const node of blocks) {
      const box = { left: node.x - node.left, top: node.top, width: node.left + node.right, height: node.height };
      for (const [name, value] of Object.entries(box)) node.element.style[name] = `${value}px`;
      this.#blocks.push(node);
    }
    this.#width = Math.max(this.#width, width);
    this.#height = Math.max(this.#height, height + CAPTION_HEIGHT);
    const caption = [graph.name, plural(blocks.length, "block"), frames.length > 0 && plural(frames.length, "loop")];
    if (graph.partial) caption.push("part of it could not be read");
    const drawing = svg("svg", { width, height }, frames, edges.map(edgeLine));
    const elements = blocks.map((node) => node.element);
    const canvas = html("div", { class: "canvas", style: { width: `${width}px` } }, drawing, elements);
    return html("figure", {}, html("figcaption", {}, caption.filter(Boolean).join(" · ")), canvas);
  }

  /** Gives a block its lines and its element, and returns its size. The `if` after a block counts as its last line. */
  #addBlock(node) {
    const [first, last] = node.code;
    node.label = this.lines[node.at];
    node.lines = Number.isInteger(first) ? this.lines.slice(first, (last ?? first) + 1).filter(isFilled) : [];
    if (node.next?.kind === "if" && node.next.at !== null) node.lines.push(this.lines[node.next.at]);
    node.shown = this.#context.isOutline ? [] : this.#excerpt(node.lines);
    const notes = [node.label, ...node.lines].flatMap((line) => line?.notes ?? []);
    const severity = ["error", "warning"].find((each) => notes.some((note) => note.severity === each));
    const isParting = node.lines.some((line) => this.#context.dump.witness?.partings.includes(line.number));
    node.element = html("div", { class: classes("block", isParting ? "error" : severity) });
    const longest = Math.max(0, ...node.shown.map((each) => (each.text ?? each).trim().length));
    const width = Math.min(Math.max(longest * CHARACTER_WIDTH + BLOCK_PADDING, NARROWEST_BLOCK), WIDEST_BLOCK);
    const code = node.shown.length > 0 ? (node.shown.length + 0.5) * BLOCK_LINE_HEIGHT : 0;
    return { width: Math.round(width), height: BLOCK_HEADING_HEIGHT + code };
  }

  /** Of a long block, the lines that say most, and a text for each run that is left out. */
  #excerpt(lines) {
    if (lines.length <= MOST_BLOCK_LINES) return lines;
    const partings = this.#context.dump.witness?.partings ?? [];
    const faulty = lines.filter((line) => line.notes.length > 0 || partings.includes(line.number));
    const wanted = new Set([lines.at(-1), ...faulty, ...lines.filter((line) => line.isAdded), ...lines]);
    const kept = new Set([...wanted].slice(0, MOST_BLOCK_LINES - 1));
    const shown = [];
    const skipped = [];
    for (const line of lines) {
      if (kept.has(line)) {
        const run = skipped.splice(0);
        shown.push(...(run.length > 1 ? [`⋯ ${run.length} more`] : run), line);
      } else {
        skipped.push(line);
      }
    }
    return shown;
  }

  #fill(block) {
    const context = this.#context;
    const href = linkTo(context.dump, "dump", (block.label ?? block.lines[0])?.number);
    const rows = block.shown.map((line) => {
      if (typeof line === "string") return html("a", { class: "more", href }, line);
      const attributes = { class: classes(line.isAdded && "added"), title: line.text.trim() };
      return html("div", attributes, codeOf(line, context, indentationOf(line)));
    });
    const isMarked = context.focus && block.lines.some((line) => context.focus.ranges(line).length > 0);
    setChildren(block.element, html("a", { class: classes("name", isMarked && "marked"), href }, block.name), rows);
  }

  #buttons() {
    const context = this.#context;
    const zoomButton = (text, title, zoom) => html("button", { title, click: () => this.#setZoom(zoom()) }, text);
    const fitAll = () => Math.min(this.#fittingZoom(), context.scroller.clientHeight / this.#height);
    return html(
      "div",
      { class: "zoom" },
      html("button", { click: () => context.toggleOutline() }, context.isOutline ? "Show code" : "Hide code"),
      zoomButton("−", "Zoom out", () => this.#zoom / ZOOM_STEP),
      zoomButton("Fit", "Fit the largest function", fitAll),
      zoomButton("+", "Zoom in", () => this.#zoom * ZOOM_STEP),
    );
  }

  #fittingZoom() {
    return Math.min(this.#context.scroller.clientWidth / this.#width, 1);
  }

  /** Keeps the middle of the view where it is. */
  #setZoom(zoom) {
    const { scroller } = this.#context;
    const growth = zoom / (this.#zoom ?? zoom);
    const [halfWidth, halfHeight] = [scroller.clientWidth / 2, scroller.clientHeight / 2];
    const [x, y] = [scroller.scrollLeft + halfWidth, scroller.scrollTop + halfHeight];
    this.#zoom = zoom;
    this.#element.style.zoom = zoom;
    scroller.scrollTo(x * growth - halfWidth, y * growth - halfHeight);
  }
}

function isFilled(line) {
  return line.text.trim() !== "";
}

function loopFrame({ x, left, right, top, height }) {
  return svg(
    "g",
    { class: "loop" },
    svg("rect", { x: x - left, y: top, width: left + right, height, rx: 10 }),
    svg("text", { x: x - left + 10, y: top + 17 }, "loop"),
  );
}

function edgeLine({ kind, points, label }) {
  const [[lastX, lastY], [x, y]] = points.slice(-2);
  const degrees = (Math.atan2(y - lastY, x - lastX) * 180) / Math.PI;
  return svg(
    "g",
    { class: `edge ${kind}` },
    svg("polyline", { points: points.join(" ") }),
    svg("polygon", { points: "0,0 -7,-4 -7,4", transform: `translate(${x} ${y}) rotate(${degrees})` }),
    label && svg("text", { x: x + 7, y: y - 7 }, label),
  );
}
