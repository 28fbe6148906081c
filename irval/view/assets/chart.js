// The count of instructions after each pass of a shader, as bars. Each bar links to its pass.

import { classes, html, plural, setChildren, svg } from "./dom.js";
import { linkTo } from "./route.js";

const CHART_HEIGHT = 100;
const LOWEST_BAR = 3;
const FEWEST_SLOTS = 12;

export function drawChart(figure, current) {
  const dumps = current.shader.dumps.filter((dump) => !dump.isQuiet || dump === current);
  figure.hidden = current.shader.dumps.length === 1;
  const most = dumps.reduce((size, dump) => Math.max(size, dump.size), 0);
  const bars = dumps.map((dump, x) => {
    const height = Math.max((dump.size / (most || 1)) * CHART_HEIGHT, LOWEST_BAR);
    return svg(
      "a",
      { href: linkTo(dump), tabindex: "-1", class: classes(dump.severity, dump === current && "current") },
      svg("title", {}, `${dump.title}: ${plural(dump.size, "instruction")}`),
      svg("rect", { class: "slot", x, width: 1, height: CHART_HEIGHT }),
      svg("rect", { class: "bar", x: x + 0.08, width: 0.84, y: CHART_HEIGHT - height, height }),
    );
  });
  const viewBox = `0 0 ${Math.max(dumps.length, FEWEST_SLOTS)} ${CHART_HEIGHT}`;
  const range = html("span", {}, `${dumps[0].size} → ${dumps.at(-1).size}, at most ${most}`);
  setChildren(
    figure,
    html("figcaption", {}, html("h2", {}, "Instructions"), range),
    svg("svg", { viewBox, preserveAspectRatio: "none" }, bars),
  );
}
