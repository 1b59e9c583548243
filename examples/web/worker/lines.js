// Lines of the script: which a message names, what an edit has done to them, and which function and loop each is in.

// Beyond this, a table of likenesses takes too long, and all that lies between the first and last change is changed.
const MOST_PAIRS = 1e6;
const TOKENS = /--\[(=*)\[[^]*?\]\1\]|--.*|\[(=*)\[[^]*?\]\2\]|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|\w+|\n/g;

export function linesIn(message) {
  return Array.from(message.matchAll(/(?<!<)game\.lua:(\d+)/g), (match) => Number(match[1]));
}

// The pairs of line numbers that have the same text before and after, in order.
function pairLines(a, b) {
  let head = 0, tail = 0;
  const shorter = Math.min(a.length, b.length);
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;

  const pairs = Array.from({ length: head }, (_, i) => [i + 1, i + 1]);
  const rows = a.length - head - tail, columns = b.length - head - tail;
  if (rows * columns <= MOST_PAIRS) {
    const common = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
    const same = (i, j) => a[head + i] === b[head + j];
    for (let i = rows - 1; i >= 0; i--) {
      for (let j = columns - 1; j >= 0; j--) {
        common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
      }
    }
    for (let i = 0, j = 0; i < rows && j < columns;) {
      if (same(i, j)) pairs.push([head + ++i, head + ++j]);
      else if (common[i + 1][j] >= common[i][j + 1]) i++;
      else j++;
    }
  }
  for (let i = tail - 1; i >= 0; i--) pairs.push([a.length - i, b.length - i]);
  return pairs;
}

// Each line without its comments, and without the spaces that are outside its strings.
function codeOf(source) {
  const keepLines = (text) => text.replace(/./g, "");
  const bare = source.replace(TOKENS, (token) => (token.startsWith("--") ? keepLines(token) : token.replaceAll(" ", "\0")));
  return bare.split("\n").map((line) => line.replace(/\s/g, ""));
}

// `follow` gives a line's new number. `changed` has the new lines whose code differs, or before which some was removed.
export function compare(before, after) {
  const a = codeOf(before), b = codeOf(after), moved = new Map(), changed = new Set();
  let lastOld = 0, lastNew = 0;
  for (const [old, now] of [...pairLines(a, b), [a.length + 1, b.length + 1]]) {
    for (let line = lastNew + 1; line < now; line++) if (b[line - 1]) changed.add(line);
    for (let line = lastOld + 1; line < old; line++) {
      moved.set(line, Math.min(lastNew + line - lastOld, Math.max(now - 1, lastNew + 1), b.length));
      if (a[line - 1]) changed.add(moved.get(line));
    }
    moved.set(old, now);
    [lastOld, lastNew] = [old, now];
  }
  return { changed, follow: (line) => Math.min(moved.get(line) ?? line, b.length) };
}

// For each line, by its number, where it begins: `fn` stands for the innermost function, and is 0 at the top level, and
// `loop` for that function's outermost loop, if it is in one.
export function placesOf(source) {
  const blocks = [{ fn: 0 }], places = [blocks[0], blocks[0]], heads = [];
  for (const { 0: token, index } of source.matchAll(TOKENS)) {
    const block = blocks.at(-1) ?? places[0], loop = { ...block, loop: block.loop ?? index + 1 };
    if (token === "function") blocks.push({ fn: index + 1 });
    else if (token === "for" || token === "while") heads.push(block);
    else if (token === "repeat" || (token === "do" && heads.at(-1) === block && heads.pop())) blocks.push(loop);
    else if (token === "do" || token === "if") blocks.push({ ...block });
    else if (token === "end" || token === "until") blocks.pop();
    else for (const character of token) if (character === "\n") places.push(block);
  }
  return places;
}
