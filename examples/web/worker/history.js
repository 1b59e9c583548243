// The snapshots of the last seconds, within a budget of memory: a large game gets them further apart.

export const SECONDS_KEPT = 10;
const LEAST_GAP = 0.095, MOST_BYTES = 128 << 20;

export class History {
  #host;
  #moments = [];
  #due = 0;

  constructor(host) {
    this.#host = host;
  }

  // Both return whether a snapshot was taken. `past` is what the worker knows of the game, and goes back with it.
  record(time, past) {
    return time >= this.#due && this.take(time, past);
  }

  take(time, past) {
    const host = this.#host, moments = this.#moments;
    if (moments.at(-1)?.time === time) host._corort_snapshot_free(moments.pop().snapshot);

    let spare = 0, bytes = moments.reduce((sum, moment) => sum + moment.bytes, 0);
    while (moments.length && (bytes > MOST_BYTES || moments[0].time < time - SECONDS_KEPT)) {
      host._corort_snapshot_free(spare);
      bytes -= moments[0].bytes;
      spare = moments.shift().snapshot;
    }

    const snapshot = host._host_take(spare);
    const size = host._corort_snapshot_size(snapshot);
    if (snapshot) moments.push({ time, past, snapshot, bytes: size });
    this.#due = time + (snapshot ? Math.max(LEAST_GAP, (SECONDS_KEPT * size) / MOST_BYTES) : 5 * LEAST_GAP);
    return Boolean(snapshot);
  }

  nearest(time) {
    const distance = (moment) => Math.abs(moment.time - time);
    return this.#moments.reduce((best, next) => (distance(next) < distance(best) ? next : best), this.#moments[0]);
  }

  forgetAfter(time) {
    while (this.#moments.at(-1)?.time > time) this.#host._corort_snapshot_free(this.#moments.pop().snapshot);
    this.#due = time + LEAST_GAP;
  }

  times() {
    return this.#moments.map((moment) => moment.time);
  }
}
