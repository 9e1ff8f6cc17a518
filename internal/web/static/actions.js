// What the engineer can do: the same as on the command line.

import { post, status } from "./api.js";
import { ask, perform } from "./dialog.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { button, pipelineOptions } from "./widgets.js";

const field = (label, control, hint) => h("label", {}, label, control, hint && h("small", {}, hint));

/** Pauses or resumes a pool or a pipeline. It asks nothing: the other undoes it. */
export function tapButton({ name, paused }, attributes) {
  const [path, verb, past] = paused ? ["resume", "Resume", "Resumed"] : ["pause", "Pause", "Paused"];
  const turn = () => perform(async () => [`${past} ${name}.`, ...(await post(path, { name })).notes]);
  return button(verb, turn, { key: "tap", "aria-label": `${verb} ${name}`, ...attributes });
}

export function limit(pool) {
  const input = (name) => {
    const value = pool.override?.[name];
    const placeholder = value ? "the config's" : String(pool[name] ?? "no ceiling");
    return h("input", { name, value, placeholder, type: "number", min: 1, max: 1e9, step: 1 });
  };
  ask({
    title: `Limit pool ${pool.name}`,
    body: [
      h("p", {}, "These override the config across the fleet. Empty a field to go back to the config."),
      field("Rows a second", input("max_rows_per_second"), "Applies at once."),
      field("Jobs at once", input("max_jobs"), "A lower number applies as running jobs end."),
    ],
    verb: "Apply",
    async confirm(form) {
      const limits = { max_jobs: Number(form.max_jobs), max_rows_per_second: Number(form.max_rows_per_second) };
      return `Pool ${pool.name} is limited to ${describeLimits(await post("limit", { pool: pool.name, clear: true, ...limits }))}.`;
    },
  });
}

export function describeLimits({ max_jobs: jobs, max_rows_per_second: rate }) {
  return [jobs && count(jobs, "job"), rate && `${number(rate)} rows/s`].filter(Boolean).join(" and ");
}

export function cancel(job) {
  ask({
    title: "Cancel this job?",
    body: [h("p.code", {}, job.object), h("p", {}, "Rows that it has written stay in the table.")],
    verb: "Cancel job",
    confirm: async () => ((await post("cancel", { id: job.id })).state === "cancelled" ? "Cancelled." : "Asked its worker to stop it."),
  });
}

async function queueAgain(job, force) {
  await post("retry", { id: job.id, force });
  return `Queued ${job.object}.`;
}

export const retry = (job) => perform(() => queueAgain(job, false));

const forceWarning = "For a snapshot, this writes every row and approves any delete, however large.";

export function forceRetry(job) {
  ask({
    title: "Run this job again, by force?",
    body: [h("p.code", {}, job.object), h("p", {}, forceWarning)],
    verb: "Force retry",
    confirm: () => queueAgain(job, true),
  });
}

export function retryAll({ state, pipeline, object }) {
  const scope = [pipeline && ` of pipeline ${pipeline}`, object && ` whose object starts with ${object}`];
  ask({
    title: `Retry all ${state} jobs?`,
    body: [
      h("p", {}, `Every ${state} job`, scope, " is queued again, not only those on this page."),
      field("Force", h("input", { type: "checkbox", name: "force" }), forceWarning),
    ],
    verb: "Retry all",
    async confirm({ force }) {
      const { retried, refused } = await post("retry-all", { state, pipeline, object, force: Boolean(force) });
      const queued = `Queued ${count(retried, "job")}.`;
      return refused ? [queued, `${count(refused, "other job")} could not be retried; each says why when retried alone.`] : queued;
    },
  });
}

export function submit(url) {
  async function send(form, dryRun) {
    const result = await post("submit", { url: form.url.trim(), pipeline: form.pipeline, dry_run: dryRun });
    const listed = dryRun ? result.queued.map((job) => h("span.code", {}, `${job.object} → ${job.pipeline}`)) : [];
    return [
      `${dryRun ? "Would queue" : "Queued"} ${count(result.queued_count, "job")}.`,
      ...Object.entries(result.ended).map(([state, n]) => `Already ${state}, and left alone: ${count(n, "job")}.`),
      result.unmatched && `Matched by no pipeline: ${count(result.unmatched, "object")}.`,
      ...listed,
      dryRun && result.queued_count > listed.length && `… and ${number(result.queued_count - listed.length)} more.`,
    ].filter(Boolean);
  }
  const input = h("input", { name: "url", value: url, required: true, placeholder: "gs://bucket/path/", spellcheck: "false" });
  ask({
    title: "Submit uploads",
    body: [
      field("Object or prefix", input, "Queues whatever is there and has not been loaded."),
      field("Pipeline", h("select", { name: "pipeline" }, pipelineOptions(status.data?.pipelines.map((p) => p.name) ?? []))),
    ],
    verb: "Submit",
    preview: (form) => send(form, true),
    confirm: (form) => send(form, false),
  });
}
