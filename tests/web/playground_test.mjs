import { inBrowsers } from "./browser.mjs";
import editing from "./editing.mjs";
import keeping from "./keeping.mjs";
import playing from "./playing.mjs";

inBrowsers("the playground", (visit) => [editing, keeping, playing].forEach((visits) => visits(visit)));
