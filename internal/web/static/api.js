// The server's API, and the feeds that poll it.

import { cursors, route } from "./route.js";

const pollMillis = 1000;
/** A reading that takes longer is shown as an outage, and still waited for. */
const patienceMillis = 5000;
const historyMillis = 15 * 60_000;

/** A generation may have more digits than a number holds. */
const keepDigits = (key, value, context) => (key === "generation" && value ? context?.source ?? value : value);

async function call(path, options) {
  let response, text;
  try {
    response = await fetch(`api/${path}`, options);
    text = await response.text();
  } catch {
    throw new Error("The dashboard's server does not answer. Is jaguchi still running?");
  }
  if (!response.ok) throw new Error(text.trim());
  return JSON.parse(text, keepDigits);
}

export async function post(path, body) {
  try {
    return await call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  } finally {
    refresh();
  }
}

/** Feed keeps the latest answer to one question, asked again for as long as the page is visible. */
class Feed {
  data;
  error;
  answeredAt;
  #subject;
  #round;

  /** Subject returns what the route asks of this feed, or nothing. Read fetches that. */
  constructor(subject, read) {
    Object.assign(this, { subject, read });
  }

  async poll() {
    this.#round?.abort();
    const { signal } = (this.#round = new AbortController());
    const later = (millis, action) => setTimeout(() => signal.aborted || action(), millis);
    const subject = this.subject();
    if (subject !== this.#subject) [this.#subject, this.data, this.error] = [subject];
    if (!subject || document.hidden) return;

    const patience = later(patienceMillis, () => this.#show({ error: this.error ?? "The state table is slow to answer." }));
    const result = await this.read(subject, signal).then(
      (data) => ({ data, error: undefined, answeredAt: Date.now() }),
      (error) => ({ error: error.message }),
    );
    clearTimeout(patience);
    if (signal.aborted) return;
    later(pollMillis, () => this.poll());
    this.#show(result);
  }

  #show(result) {
    Object.assign(this, result);
    redraw();
  }
}

export const status = new Feed(() => "status", async (path, signal) => {
  const known = status.data?.history ?? [];
  const latest = await call(`${path}?since=${known.at(-1)?.at ?? 0}`, { signal });
  const start = new Date(latest.now) - historyMillis;
  return { ...latest, history: [...known.filter((sample) => sample.at > start), ...latest.history] };
});

const get = (path, signal) => call(path, { signal });

export const jobs = new Feed(() => {
  const { state = "", pipeline = "", object = "" } = route();
  return `jobs?${new URLSearchParams({ state, pipeline, object, cursor: cursors().at(-1) ?? "" })}`;
}, get);

export const job = new Feed(() => route().job && `job?${new URLSearchParams({ id: route().job })}`, get);

export function refresh() {
  [status, jobs, job].forEach((feed) => feed.poll());
  redraw();
}

export const redraw = () => dispatchEvent(new Event("redraw"));
