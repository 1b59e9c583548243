// All that comes from a script or a link reaches the page through here, as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The runtime's words for a place and a wait, as the page has them.
export const inPlainWords = (text) =>
  text.replaceAll("game.lua:", "line ").replace(/([\d.]+) more seconds/g, (_, seconds) => `${Number(seconds).toFixed(1)} s`);

const warnings = new Map();

// Shows a text above the page until its topic has another, or none.
export function warn(topic, text) {
  warnings.set(topic, text);
  setText(byId("warning"), [...warnings.values()].filter(Boolean).join(" "));
}
