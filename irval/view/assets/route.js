// The address names what is shown, as in `#dump=12&view=diff&line=345`. So every pass and line has a link.

export const VIEW_TITLES = { dump: "Dump", diff: "Diff", split: "Side by side", graph: "Graph" };

/** Without a view, the link keeps the one that the reader has. */
export function linkTo(dump, view, line) {
  return `#dump=${dump.number}${view ? `&view=${view}` : ""}${line ? `&line=${line}` : ""}`;
}

/** The link to another view of a line. Only the diffs show the lines of the dump before. */
export function linkToView({ dump, line }, view) {
  const isShown = line >= dump.line || view === "diff" || view === "split";
  return linkTo(dump, view, isShown ? line : undefined);
}

export function linkToFinding(finding) {
  const { dump, line } = finding;
  return linkTo(dump, dump.isChanged ? "diff" : "dump", line === dump.line ? undefined : line);
}

/** What an address names. A line alone stands for its dump, and nothing for the guilty pass or the next best. */
export function readRoute(hash, log) {
  const fields = new URLSearchParams(hash.slice(1));
  const line = Number(fields.get("line")) || undefined;
  const view = Object.hasOwn(VIEW_TITLES, fields.get("view")) ? fields.get("view") : undefined;
  const dump = log.dumps[Number.parseInt(fields.get("dump"), 10) - 1];
  if (dump) return { dump, view, line };
  const holder = log.dumps.findLast((each) => each.line <= line);
  return holder ? { dump: holder, view: view ?? "dump", line } : readRoute(openingLink(log), log);
}

function openingLink(log) {
  const finding = log.findings.find(({ kind }) => kind === "guilty") ?? log.findings[0];
  if (finding) return linkToFinding(finding);
  const dump = log.dumps.find(({ status }) => status !== "valid") ?? log.dumps[0];
  return linkTo(dump, log.dumps.length > 1 ? "diff" : "dump");
}
