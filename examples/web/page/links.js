// A script as part of an address. A checksum comes first, so that a link which was cut short is known as such.

const LONGEST_CHECKSUM = 7;

export function checksum(text) {
  let sum = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text)) sum = Math.imul(sum ^ byte, 0x01000193);
  return (sum >>> 0).toString(36);
}

export function encodeScript(text) {
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return `${checksum(text)}.${btoa(bytes.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

// null if it is damaged. A link of 0.1 has no checksum, and is told from a cut one by being longer than any checksum.
export function decodeScript(code) {
  const [digits, sum] = code.split(".").reverse();
  try {
    const bytes = Uint8Array.from(atob(digits.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));
    const text = new TextDecoder("utf-8", { ignoreBOM: true, fatal: true }).decode(bytes);
    return (sum === undefined ? digits.length > LONGEST_CHECKSUM : checksum(text) === sum) ? text : null;
  } catch {
    return null;
  }
}
