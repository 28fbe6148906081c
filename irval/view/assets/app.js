// What the page is showing, and the ways to change that.

import { byId } from "./dom.js";
import { NameFocus, SearchFocus } from "./focus.js";
import { GraphView } from "./graph.js";
import { drawBanners, drawHeading, drawStatus } from "./headings.js";
import { Lexer } from "./lexer.js";
import { isAt } from "./lines.js";
import { Listing } from "./listing.js";
import { linkTo, linkToFinding, readRoute } from "./route.js";
import { mainDump, Sidebar } from "./sidebar.js";

const SCROLL_MARGIN = 80;

/** The item after `current` in `all` that is wanted, or the one before it for a `step` of -1. */
function neighbour(all, current, step, isWanted = () => true) {
  const at = all.indexOf(current);
  return step > 0 ? all.slice(at + 1).find(isWanted) : all.slice(0, at < 0 ? undefined : at).findLast(isWanted);
}

/** The views take this as their `context`. */
export class App {
  scroller = byId("content");
  dump;
  view = "diff";
  /** The number of the chosen line. */
  line;
  /** Whether the graph leaves out the instructions. */
  isOutline = false;
  #chosenName;
  #search;
  #sidebar;
  #shown;

  constructor(log) {
    this.log = log;
    this.lexer = new Lexer(log.tokenRules);
    this.#sidebar = new Sidebar(log);
  }

  get focus() {
    return this.#chosenName ?? this.#search;
  }

  /** Shows what the address names. */
  follow(mustRebuild = false) {
    const { dump, view = this.view, line } = readRoute(location.hash, this.log);
    const isNew = mustRebuild || dump !== this.dump || view !== this.view;
    if (dump !== this.dump) this.#chosenName = undefined;
    Object.assign(this, { dump, view, line });
    if (isNew) {
      this.#shown?.stop();
      this.scroller.replaceChildren();
      this.#shown = view === "graph" ? new GraphView(this) : new Listing(this);
      this.#sidebar.show(dump, this.#search);
      drawBanners(this, this.#shown);
      // A diff spells the values of old Mesa otherwise than the dump does.
      if (this.#foundLines().length === 0) this.#chosenName = undefined;
    }
    history.replaceState(null, "", linkTo(dump, view, line));
    drawHeading(this);
    this.#redraw();
    this.#shown.reveal(line ?? this.#shown.lines.find((each) => each.notes.length > 0)?.number);
  }

  /** Follows a link at once, so that the next key already finds its effect. */
  go(link) {
    history.pushState(null, "", link);
    this.follow();
  }

  scrollTo(element) {
    const [box, frame] = [element.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
    const isInSight = box.top >= frame.top && box.bottom <= frame.bottom - SCROLL_MARGIN;
    element.scrollIntoView({ block: isInSight ? "nearest" : "center", inline: "nearest" });
  }

  /** Choosing the same name again lets go of it. */
  choose(name, scope) {
    const isSame = this.#chosenName?.name === name && this.#chosenName.scope === scope;
    this.#chosenName = isSame ? undefined : new NameFocus(this.lexer, name, scope);
    this.#redraw();
  }

  search(text) {
    this.#chosenName = undefined;
    this.#search = text ? new SearchFocus(text, this.log) : undefined;
    this.#sidebar.show(this.dump, this.#search);
    this.#redraw();
    this.#shown.reveal(this.#numberOf(this.#foundLines()[0]));
  }

  toggleOutline() {
    this.isOutline = !this.isOutline;
    this.follow(true);
  }

  stepPass(step) {
    const dump = neighbour(this.dump.shader.dumps, this.dump, step, (each) => !each.isQuiet);
    if (dump) this.go(linkTo(dump));
  }

  stepShader(step) {
    const shader = neighbour(this.log.shaders, this.dump.shader, step);
    if (shader) this.go(linkTo(mainDump(shader)));
  }

  nextFinding() {
    const { findings } = this.log;
    const finding = findings.find(({ dump }) => dump.number > this.dump.number) ?? findings[0];
    if (finding) this.go(linkToFinding(finding));
  }

  /** Goes through the marked lines, or with no focus through the errors and changes. A search goes on to other passes. */
  stepMark(step) {
    const { lines } = this.#shown;
    const isNotable = (line, n) => line.notes.length > 0 || (line.sign?.trim() && !lines[n - 1]?.sign.trim());
    const wanted = new Set((this.focus ? this.#foundLines() : lines.filter(isNotable)).filter(this.#numberOf));
    const next = neighbour(lines, this.#chosenLine(), step, (line) => wanted.has(line));
    const dump = !next && this.#nextFoundDump(step);
    if (dump) this.#enter(dump, step);
    else this.#goToLine(next ?? [...wanted].at(step > 0 ? 0 : -1));
  }

  stepLine(step) {
    this.#goToLine(neighbour(this.#shown.lines, this.#chosenLine(), step, this.#numberOf));
  }

  /** Goes through the values and blocks of the chosen line. */
  chooseNext() {
    const line = this.#chosenLine();
    if (!line) return;
    const names = this.lexer.names(line.text);
    const name = names[names.indexOf(this.#chosenName?.name) + 1] ?? names[0];
    if (name) this.choose(name, line.scope);
  }

  goToDefinition() {
    this.#goToLine(this.#chosenName?.definition(this.#shown.lines));
  }

  /** The search goes through the timelines in order, and starts over at their end. */
  #nextFoundDump(step) {
    const isFound = (dump) => this.focus?.dumps?.has(dump) && !dump.isQuiet && dump !== this.dump;
    const all = this.log.shaders.flatMap((shader) => shader.dumps);
    return neighbour(all, this.dump, step, isFound) ?? neighbour(all, undefined, step, isFound);
  }

  #enter(dump, step) {
    this.go(linkTo(dump));
    this.#goToLine(this.#foundLines().at(step > 0 ? 0 : -1));
  }

  #numberOf(line) {
    return line?.number ?? line?.oldNumber;
  }

  #chosenLine() {
    return this.#shown.lines.find((line) => isAt(line, this.line));
  }

  /** The browser's history gets no entry, so that Back leaves the pass. */
  #goToLine(line) {
    if (!line) return;
    history.replaceState(null, "", linkTo(this.dump, this.view, this.#numberOf(line)));
    this.follow();
  }

  #foundLines() {
    return this.focus ? this.#shown.lines.filter((line) => this.focus.ranges(line).length > 0) : [];
  }

  #redraw() {
    this.#shown.draw();
    drawStatus(this, this.#shown, this.#foundLines());
  }
}
