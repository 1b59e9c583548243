// What the page says of the game, and of the text in the editor. A tone is "", "good", "warn" or "bad".
import { linesIn } from "../worker/lines.js";

const sentence = (text) => text.replace(/[.\s]*$/, ".");

function errorAt(line, message) {
  const words = message.split("\n")[0];
  return sentence(line ? `Line ${line}: ${words.replace(/^.*?game\.lua:\d+: /, "")}` : words);
}

// `life` is the worker's, or "waiting", "starting" or "stopped" while there is no game. `isHeld` is true while the root
// scope is paused, which stops the game though its frames go on.
export function statusOf({ life, paused, isHeld, rewound, past }) {
  if (life === "waiting") return { text: "Waiting for Run", tone: "" };
  if (life === "starting") return { text: "Starting", tone: "" };
  if (life === "stopped") return { text: "Stopped", tone: "bad" };
  if (life === "unborn") return { text: "Not started", tone: "bad" };
  if (life === "quit") return { text: "Quit", tone: "" };
  if (life === "ended") return past.error ? { text: "Failed", tone: "bad" } : { text: "Ended", tone: "" };
  if (paused) return { text: rewound ? "Rewound" : "Paused", tone: "warn" };
  if (isHeld) return { text: "Paused in Tasks", tone: "warn" };
  return past.error ? { text: "Running, after an error", tone: "warn" } : { text: "Running", tone: "good" };
}

function ofProblem({ life, problem }, run) {
  const [line] = linesIn(problem);
  // The top level of a script that never waited there runs again at each edit, outside any task.
  if (problem.includes("cannot wait outside a task")) {
    return { text: `This edit needs ${run}: the top level did not wait when the game began.`, tone: "warn", line };
  }
  return { text: `${errorAt(line, problem)}${life === "running" ? " The game keeps the old code." : ""}`, tone: "bad", line };
}

function ofUnmet({ line, reason }, run) {
  const why = reason.includes("already run") ? "has already run" : "has already started its work, with the old values";
  return { text: `This edit needs ${run}: line ${line} ${why}.`, tone: "warn", line };
}

// `typed` is the last text that the game was given. Run takes a game back to its last save, if it has one, so only
// Start over runs its first lines again.
export function verdictOf(state) {
  const { life, paused, time, past, problem, typed, hasSaves } = state;
  const run = hasSaves && typed?.includes("corort.save") ? "Start over" : "Run", again = "Drag back, or press Run.";
  const say = (tone, text, line) => ({ text, tone, line });

  if (life === "waiting" || life === "stopped") return say("warn", "Nothing is running, so edits need Run.");
  if (life === "starting") return say("", "");
  if (problem) return ofProblem(state, run);

  const { error, unmet, old, passed, edited, isInside } = past;
  if (error?.source === typed) return say("bad", errorAt(error.line, error.text), error.line);
  if (life === "quit") return say("warn", `The game has quit, so edits have no effect. ${again}`);
  if (life === "ended" && error) {
    return say("warn", `An error ended the game, so this edit needs Run.${time ? " Or drag back to before the error." : ""}`);
  }
  if (unmet.length) return ofUnmet(unmet[0], run);
  if (old.length) {
    const { line, reason } = old[0];
    return say("warn", `Part of this edit may need ${run}. Near line ${line}, ${sentence(reason)}`, line);
  }
  if (error) return say("warn", `Edit applied, but what the error ended has not started again. ${again}`);
  if (life === "ended" && time) return say(edited ? "warn" : "", `The game has ended, so edits have nothing to play. ${again}`);
  if (passed) {
    const who = passed.task ? `"${passed.task}"` : "a task";
    return say("good", `Edit applied, but ${who} has already run line ${passed.line}.` +
      ` Unless that code is called again, drag back or press ${run} to see it.`, passed.line);
  }
  if (isInside) return say("good", `Edit applied. ${paused ? "Resume, and it" : "It"} shows when those lines next run.`);
  if (edited) return say("good", "Edit applied.");
  if (life === "ended") return say("", "The script has run to its end.");
  return say("", "Edit as it plays, or drag back first. An arrow marks each line where a task is waiting.");
}
