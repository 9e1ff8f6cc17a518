// A job in words, for the list, the slots and the details.

import { status } from "./api.js";
import { h } from "./dom.js";
import { count, duration, number, secondsUntil } from "./format.js";
import { link } from "./route.js";

/** Says in a line what came of a job, how far it is, or why it has not begun. */
export function summary(job) {
  switch (job.state) {
    case "queued":
      return whyQueued(job);
    case "running":
      return job.cancel_requested ? "Cancelling" : activity(job);
    case "done":
      return result(job) + (job.bad_rows ? `, ${count(job.bad_rows, "bad row")} left out` : "");
    default:
      return withoutName(job);
  }
}

/** An error that opens with the object's name would have no room left for its cause. */
function withoutName({ error, object }) {
  const name = object.split("/").slice(3).join("/");
  return error.startsWith(`${name}, `) || error.startsWith(`${name}: `) ? error.slice(name.length + 2) : error;
}

function whyQueued(job) {
  const { pipelines = [], pools = [], workers } = status.data ?? {};
  const pipeline = pipelines.find((p) => p.name === job.pipeline);
  const pool = pools.find((p) => p.name === pipeline?.pool);
  const backOff = secondsUntil(job.not_before);
  if (pipeline?.paused) return "Paused";
  if (workers === 0) return "No worker is running";
  if (backOff > 0) return `Next attempt in ${duration(backOff)}: ${job.error}`;
  return pool && pool.slots_used >= pool.slots ? "Waiting for a slot" : "Waiting for its turn";
}

function activity(job) {
  if (job.phase === "writing") return `${number(job.rows_written)} of ${count(job.rows_to_write, "row")}`;
  return job.phase === "exporting" ? "Exporting in BigQuery" : "Reading and checking";
}

function result({ rows, rows_written: written, rows_removed: removed, bigquery }) {
  if (removed) return `${count(rows, "row")}, ${number(Math.max(0, written - removed))} written, ${number(removed)} removed`;
  if (bigquery?.some((step) => step.step === "export")) return rows ? `${count(rows, "row")}, exported` : "Exported by BigQuery";
  return count(rows, "row") + (written === rows ? "" : `, ${number(written)} written`);
}

export const percent = (job) => `${Math.floor((100 * job.rows_written) / job.rows_to_write)}%`;

export function progress(job) {
  return job.rows_to_write > 0 && h("progress", { max: job.rows_to_write, value: job.rows_written, "aria-label": "Rows written" });
}

/** Links to a job's details. Where room is short, the bucket and folders give way to the file's name. */
export function jobLink(job) {
  const name = job.object || "unreadable message";
  const cut = name.lastIndexOf("/") + 1;
  return h("a.object", { href: link({ job: job.id }), title: name },
    h("span.folder", {}, h("bdi", {}, name.slice(0, cut))), h("span.file", {}, name.slice(cut)));
}

/** Whether a retry would have anything to run. */
export const canRun = (job) => Boolean(job.generation) && job.state !== "unmatched";
export const canRetry = (job) => canRun(job) && ["failed", "cancelled"].includes(job.state);
