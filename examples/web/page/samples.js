import bullets from "../samples/bullets.lua";
import cutscene from "../samples/cutscene.lua";
import job from "../samples/job.lua";
import menu from "../samples/menu.lua";
import quest from "../samples/quest.lua";
import swarm from "../samples/swarm.lua";

export const samples = new Map([
  ["cutscene", { title: "A cutscene to edit", text: cutscene }],
  ["bullets", { title: "Bullet pattern", text: bullets }],
  ["menu", { title: "Pause menu", text: menu }],
  ["job", { title: "A job with a progress bar", text: job }],
  ["quest", { title: "A saved quest", text: quest }],
  ["swarm", { title: "2,000 tasks", text: swarm }],
]);
