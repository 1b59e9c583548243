// A script as part of an address. A checksum comes first, so that a link which was cut short is known as such.

export function checksum(text) {
  let sum = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text)) sum = Math.imul(sum ^ byte, 0x01000193);
  return (sum >>> 0).toString(36);
}

export function encodeScript(text) {
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return `${checksum(text)}.${btoa(bytes.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

// null if it is damaged.
export function decodeScript(code) {
  const [sum, digits] = code.split(".");
  try {
    const bytes = atob(digits.replaceAll("-", "+").replaceAll("_", "/"));
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
    return checksum(text) === sum ? text : null;
  } catch {
    return null;
  }
}
