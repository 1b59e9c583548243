// Which script is open: the menu, the address, and the buttons that share, reset and delete it.
import { byId, element, warn } from "./elements.js";
import {
  addressOf, allCopies, allSamples, discard, find, hasUnkept, isUnkept, keep, linkTo, remember, sample,
} from "./scripts.js";

const UNKEPT = "This browser is not keeping your script, since its storage is full or forbidden. " +
  "The script is in the address: bookmark it, or press Share.";
const SHARED_FOR_MS = 3000;

export class Library {
  script;
  #picker = byId("scripts");
  #onOpen;

  constructor(onOpen) {
    this.#onOpen = onOpen;
    this.#picker.onchange = () => (location.hash = this.#picker.value);
    byId("reset").onclick = () => (location.hash = addressOf(sample(this.script.origin)));
    byId("delete").onclick = () => this.#delete();
    byId("share").onclick = () => this.#share();
    addEventListener("hashchange", () => this.openAddress());
    addEventListener("storage", ({ key }) => key?.includes("copy:") && this.#showMenu());
    addEventListener("beforeunload", (event) => hasUnkept() && event.preventDefault());
  }

  openAddress() {
    const { script, problem } = find(location.hash.slice(1));
    this.script = script;
    this.#showMenu();
    this.#showPlace();
    warn("address", problem);
    this.#onOpen(script);
  }

  // Each key is kept at once, so that no way of leaving the page can lose it.
  change(changes) {
    const { id } = this.script;
    this.script = keep(this.script, changes);
    if (this.script.id !== id) this.#showMenu();
    this.#showPlace();
    warn("address");
  }

  markRead() {
    if (this.script.unread && this.script.id) this.change({ unread: false });
    this.script.unread = false;
  }

  #showMenu() {
    const { script } = this, copies = allCopies();
    const group = (label, scripts) => {
      const options = scripts.map((each) => new Option(each.title, addressOf(each)));
      return options.length ? [Object.assign(element("optgroup", "", ...options), { label })] : [];
    };
    const isListed = script.id ? copies.some(({ id }) => id === script.id) : sample(script.origin);
    this.#picker.replaceChildren(...group("Samples", allSamples()), ...group("Yours", isListed ? copies : [...copies, script]));
    this.#picker.value = addressOf(script);
    byId("delete").hidden = !script.id;
    byId("reset").hidden = !script.id || !sample(script.origin);
  }

  #showPlace() {
    const { script } = this;
    setAddress(isUnkept(script) ? linkTo(script) : addressOf(script));
    remember(script);
    warn("script", isUnkept(script) ? UNKEPT : hasUnkept() && "A script in the menu is kept only while this page is open.");
  }

  #delete() {
    if (!confirm(`Delete "${this.script.title}" for good?`)) return;
    discard(this.script);
    setAddress(addressOf(sample(this.script.origin) ?? allSamples()[0]));
    this.openAddress();
  }

  async #share() {
    const button = byId("share");
    setAddress(linkTo(this.script));
    try {
      await navigator.clipboard.writeText(location.href);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Share"), SHARED_FOR_MS);
    } catch {
      warn("address", "The link could not be copied, but it is in the address bar.");
    }
  }
}

function setAddress(address) {
  try {
    if (location.hash !== `#${address}`) history.replaceState(null, "", `#${address}`);
  } catch {
    warn("script", "The browser refused to put the script in the address. Copy its text to keep it.");
  }
}
