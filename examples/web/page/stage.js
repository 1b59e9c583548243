// The canvas: painting a picture from the worker, and turning what a player does into events of corort.input.

const WIDTH = 640, HEIGHT = 360;
const CIRCLE = 1, RECT = 2, LINE = 3, NUMBERS_IN_A_SHAPE = 8;
const BUTTONS = ["left", "middle", "right"];
// Shift comes before Tab, so nothing can tell in time whether it is meant for the game.
const BROWSER_KEYS = /^(Tab|Shift|Control|Alt|AltGraph|Meta|F\d+)$/;

// Asking a canvas for its size in every frame would have the page laid out twice.
const sizes = new WeakMap();
const observer = new ResizeObserver((entries) => entries.forEach(({ target }) => sizes.delete(target)));

// Gives a canvas a pixel for each of the screen's, and returns its context.
export function fit(canvas) {
  if (!sizes.has(canvas)) {
    observer.observe(canvas);
    sizes.set(canvas, [canvas.clientWidth, canvas.clientHeight]);
  }
  const [width, height] = sizes.get(canvas).map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.resetTransform();
  context.clearRect(0, 0, width, height);
  return context;
}

export function paint(canvas, { numbers, strings }) {
  const context = fit(canvas);
  context.scale(canvas.width / WIDTH, canvas.height / HEIGHT);
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineWidth: 2, lineCap: "round" });

  let color, alpha;
  for (let at = 0; at < numbers.length; at += NUMBERS_IN_A_SHAPE) {
    const kind = numbers[at], x = numbers[at + 1], y = numbers[at + 2], a = numbers[at + 3], b = numbers[at + 4];
    if (alpha !== numbers[at + 5]) context.globalAlpha = Math.min(Math.max((alpha = numbers[at + 5]), 0), 1);
    if (color !== numbers[at + 6]) {
      context.fillStyle = "white"; // stays, if the next is no colour
      context.fillStyle = strings[(color = numbers[at + 6])];
    }
    if (kind === CIRCLE) {
      context.beginPath();
      context.arc(x, y, Math.max(a, 0), 0, 2 * Math.PI);
      context.fill();
    } else if (kind === RECT) {
      context.fillRect(x, y, a, b);
    } else if (kind === LINE) {
      context.strokeStyle = context.fillStyle;
      context.beginPath();
      context.moveTo(x, y);
      context.lineTo(a, b);
      context.stroke();
    } else {
      context.font = `500 ${a}px system-ui, sans-serif`;
      context.fillText(strings[numbers[at + 7]], x, y);
    }
  }
}

function keyName({ key }) {
  return key === " " ? "space" : key.replace(/^Arrow/, "").toLowerCase();
}

export function listenForInput(canvas, feed) {
  const on = (type, handle) => canvas.addEventListener(type, handle);
  const place = (event) => ({
    x: (event.offsetX * WIDTH) / canvas.clientWidth,
    y: (event.offsetY * HEIGHT) / canvas.clientHeight,
  });

  // The first finger also moves the pointer and is the left button, so that a script for a mouse works on a phone.
  function point(event, way) {
    if (event.isPrimary && event.pointerType !== "mouse" && way === "down") feed({ type: "move", ...place(event) });
    if (event.pointerType === "touch") feed({ type: `touch_${way}`, finger: event.pointerId, ...place(event) });
    if (event.isPrimary) feed({ type: `button_${way}`, button: BUTTONS[event.button] ?? "left", ...place(event) });
  }
  on("pointerdown", (event) => {
    canvas.focus({ preventScroll: true });
    canvas.setPointerCapture(event.pointerId);
    point(event, "down");
  });
  on("pointerup", (event) => point(event, "up"));
  on("pointercancel", () => feed({ type: "blur" }));
  on("pointermove", (event) => event.isPrimary && feed({ type: "move", ...place(event) }));
  on("contextmenu", (event) => event.preventDefault());

  // Shift can change a key's name while it is down.
  const down = new Map();
  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || BROWSER_KEYS.test(event.key)) return;
    event.preventDefault();
    if (!event.repeat) {
      down.set(event.code, keyName(event));
      feed({ type: "key_down", key: keyName(event) });
    }
    if ([...event.key].length === 1) feed({ type: "text", text: event.key });
  });
  on("keyup", ({ code }) => {
    if (down.has(code)) feed({ type: "key_up", key: down.get(code) });
    down.delete(code);
  });
  on("blur", () => feed({ type: "blur" }));
}
