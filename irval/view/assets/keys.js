// The keyboard. One table gives both what a key does and the help.

import { byId, html, setChildren } from "./dom.js";
import { linkToView, VIEW_TITLES } from "./route.js";

/** Each row has its keys, their meaning, and their action, which is told the place of the key in the row. */
function keyTable(app) {
  const bothWays = (action) => (n) => action(n === 0 ? 1 : -1);
  const showView = (n) => app.go(linkToView(app, Object.keys(VIEW_TITLES)[n]));
  return [
    [["j", "k"], "Next or previous pass", bothWays((step) => app.stepPass(step))],
    [["J", "K"], "Next or previous shader", bothWays((step) => app.stepShader(step))],
    [["g"], "The guilty pass, then the next finding", () => app.nextFinding()],
    [["1", "2", "3", "4"], Object.values(VIEW_TITLES).join(", "), showView],
    [["n", "N"], "Next or previous match, use, error or change", bothWays((step) => app.stepMark(step))],
    [[".", ","], "Next or previous line", bothWays((step) => app.stepLine(step))],
    [["v"], "Choose the line's next value or block", () => app.chooseNext()],
    [["d"], "The definition of the chosen value", () => app.goToDefinition()],
    [["/"], "Search", startSearch],
    [["Escape"], "Clear the search and the chosen value", () => clearSearch(app)],
    [["t"], "Light or dark", toggleTheme],
    [["?"], "This help", () => byId("help").togglePopover()],
  ];
}

export function listenToKeys(app) {
  const table = keyTable(app);
  const rows = table.map(([keys, meaning]) => {
    const caps = keys.map((key) => html("kbd", {}, key));
    return html("tr", {}, html("td", {}, caps), html("td", {}, meaning));
  });
  setChildren(byId("help"), html("h2", {}, "Keys"), html("table", {}, rows));
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isTyping = event.target === byId("search");
    if (isTyping && event.key === "Enter") {
      app.scroller.focus();
      app.stepMark(event.shiftKey ? -1 : 1);
    }
    const [keys, , action] = table.find(([each]) => each.includes(event.key)) ?? [];
    if (!action || (isTyping && event.key !== "Escape")) return;
    if (event.key !== "Escape") event.preventDefault(); // Escape must still close the help.
    action(keys.indexOf(event.key));
  });
}

function startSearch() {
  byId("search").focus();
  byId("search").select();
}

function clearSearch(app) {
  byId("search").value = "";
  app.search("");
  app.scroller.focus();
}

/** The page starts in the system's theme. */
export function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}
