// The host in WebAssembly, as calls that give and take JavaScript's values.
import createHost from "host";

const LONGEST_TEXT = 4000;

// `messages` has a function for each kind of message that the host sends, and `print`.
export async function startRuntime(messages) {
  let values = [], picture;
  const colorAt = new Map();

  const page = {
    value: (value) => void values.push(value),
    send() {
      const [kind, ...rest] = values;
      values = [];
      if (Object.hasOwn(messages, kind)) messages[kind](...rest);
    },
    shape(kind, heap, at, color, text, decode) {
      const { numbers, strings } = picture;
      let index = colorAt.get(color);
      if (index === undefined) colorAt.set(color, (index = strings.push(decode(color)) - 1));
      const words = text ? strings.push(decode(text, LONGEST_TEXT)) - 1 : 0;
      numbers.push(kind, heap[at], heap[at + 1], heap[at + 2], heap[at + 3], heap[at + 4], index, words);
    },
  };

  const host = await createHost({ page, print: messages.print, printErr: messages.print, stdin: () => null });
  if (!host._host_start()) throw new Error("the host did not start");

  // Calls a function of driver.lua.
  function call(...nameAndArguments) {
    for (const value of nameAndArguments) {
      if (typeof value === "number") {
        host._host_push_number(value);
      } else {
        const bytes = host.stringToNewUTF8(value);
        host._host_push_string(bytes, host.lengthBytesUTF8(value));
        host._free(bytes);
      }
    }
    host._host_call();
  }

  function paint() {
    picture = { numbers: [], strings: [] };
    colorAt.clear();
    call("paint");
    return { numbers: new Float32Array(picture.numbers), strings: picture.strings };
  }

  return { host, call, paint };
}
