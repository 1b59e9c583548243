// Small screens. The page never scrolls, so that the game and its messages stay in view while the script is edited.
import { byId, setText } from "./elements.js";

// A narrow screen has room for one of "code" and "tasks".
export function showPanel(name) {
  document.body.dataset.panel = name;
  setText(byId("flip"), name === "code" ? "Tasks" : "Script");
}

export function fitScreen() {
  byId("flip").onclick = () => showPanel(document.body.dataset.panel === "code" ? "tasks" : "code");
  // Some phones lay their keyboard over the page, and do not make it shorter.
  visualViewport.onresize = () => {
    document.body.style.height = `${visualViewport.height * visualViewport.scale}px`;
    if (visualViewport.scale === 1) scrollTo(0, 0);
  };
}
