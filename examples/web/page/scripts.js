// The scripts that can be opened, and their addresses. Samples and links never change: the first edit makes a copy,
// which the browser keeps. A script has a `title`, a `text` and an `origin`, which is a sample's name or stands for a
// link. One from a link is `unread` until it has been run. A copy has an `id`, and the text that was last `kept`.
import { checksum, decodeScript, encodeScript } from "./links.js";
import { samples } from "./samples.js";
import { get, keysUnder, put } from "./shelf.js";

// The copies that the browser would not keep, by id.
const unkept = new Map();

export const hasUnkept = () => unkept.size > 0;
export const isUnkept = (script) => unkept.has(script.id);
export const linkTo = (script) => `code=${encodeScript(script.text)}`;

export function addressOf(script) {
  if (script.id) return `copy=${script.id}`;
  return samples.has(script.origin) ? `sample=${script.origin}` : linkTo(script);
}

export function sample(origin) {
  return samples.has(origin) ? { ...samples.get(origin), origin } : null;
}

export const allSamples = () => [...samples.keys()].map(sample);

function storedCopy(id) {
  try {
    const { title, text, origin, unread } = JSON.parse(get(`copy:${id}`));
    return typeof text === "string" ? { id, title, text, origin, unread, kept: text } : null;
  } catch {
    return null;
  }
}

const copy = (id) => unkept.get(id) ?? storedCopy(id);

export function allCopies() {
  return [...new Set([...keysUnder("copy:"), ...unkept.keys()])].sort().map(copy).filter(Boolean);
}

function newCopy({ origin, unread }) {
  const titles = new Set(allCopies().map(({ title }) => title));
  const titleFor = (number) => `${samples.get(origin)?.title ?? "From a link"}, copy ${number}`;
  let number = 1;
  while (titles.has(titleFor(number))) number++;
  const id = Date.now().toString(36) + Math.random().toString(36).slice(2, 6);
  return { id, title: titleFor(number), origin, unread };
}

// Returns the script with its changes. If another tab has changed the same copy, each keeps its own from here on.
export function keep(script, changes) {
  const isOurs = script.id && storedCopy(script.id)?.text === script.kept;
  const next = { ...(isOurs ? script : newCopy(script)), text: script.text, ...changes };
  const { id, title, text, origin, unread } = next;
  unkept.delete(script.id);
  if (put(`copy:${id}`, JSON.stringify({ title, text, origin, unread }))) next.kept = text;
  else unkept.set(id, next);
  return next;
}

export function discard({ id }) {
  unkept.delete(id);
  put(`copy:${id}`);
}

export function remember(script) {
  if (script.id || sample(script.origin)) put("last", addressOf(script));
}

function named(address) {
  const fields = new URLSearchParams(address);
  if (fields.has("copy")) return copy(fields.get("copy"));
  if (!fields.has("code")) return sample(fields.get("sample"));
  const text = decodeScript(fields.get("code"));
  if (text === null) return null;
  const known = [...allCopies(), ...allSamples()].find((script) => script.text === text);
  return known ?? { title: "From a link", text, origin: `link-${checksum(text)}`, unread: true };
}

// Returns the script at an address, or else another and why. An empty address means the script that was open last.
export function find(address) {
  const script = named(address || get("last") || "");
  if (script || !address) return { script: script ?? allSamples()[0] };
  const problem = address.startsWith("copy=")
    ? "That copy is not in this browser. To pass a script on, use Share."
    : "That link is damaged, or was cut short.";
  return { script: allSamples()[0], problem: `${problem} Here is a sample instead.` };
}
