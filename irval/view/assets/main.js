// Starts the page. `irval/view/page.py` joins the modules into one, so no two may declare the same name.

import { App } from "./app.js";
import { byId } from "./dom.js";
import { drawConclusion } from "./headings.js";
import { listenToKeys, toggleTheme } from "./keys.js";
import { loadLog } from "./log.js";

const app = new App(await loadLog());
drawConclusion(app.log);
listenToKeys(app);
addEventListener("hashchange", () => app.follow());
byId("theme").addEventListener("click", toggleTheme);
byId("search").addEventListener("input", (event) => app.search(event.target.value));
app.scroller.addEventListener("click", (event) => {
  const token = event.target.closest("[data-name]");
  if (token) app.choose(token.dataset.name, Number(token.closest("code").dataset.scope));
});
app.follow();
app.scroller.focus();
