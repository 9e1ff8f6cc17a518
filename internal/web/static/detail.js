// One job: whether it is live, and if not, why.

import { cancel, forceRetry, retry } from "./actions.js";
import { job as feed } from "./api.js";
import { h } from "./dom.js";
import { ago, bytes, clock, count, duration, moment, number } from "./format.js";
import { canRetry, canRun, percent, progress, summary } from "./job.js";
import { link, linkToJobs } from "./route.js";
import { badge, button, empty } from "./widgets.js";

export function detail() {
  const job = feed.data;
  return [
    h("header", {}, h("h2", {}, "Job"), job && badge(job.state),
      h("a.button", { href: link({ job: "" }), "aria-keyshortcuts": "Escape" }, "Close")),
    job ? h("div.sheet", { key: job.id }, sheet(job)) : empty(feed.error ?? "Loading…"),
  ];
}

function sheet(job) {
  return [
    feed.error && h("p.problem", {}, `Not up to date: ${feed.error}`),
    h("p.code.subject", {}, job.object || "A message that could not be read"),
    verdict(job),
    h("div.controls", {}, actions(job)),
    facts({
      ID: h("span.code", {}, job.id),
      Pipeline: job.pipeline,
      Series: job.series,
      Uploaded: job.uploaded_at && [`${moment(job.uploaded_at)} (`, ago(job.uploaded_at), ")"],
      Size: job.generation && bytes(job.size),
      Generation: job.generation && h("span.code", {}, String(job.generation)),
      Attempts: number(job.attempts),
      Worker: job.owner?.worker,
      Message: job.payload && h("span.code", {}, decode(job.payload.data).slice(0, 2000)),
    }),
    job.bad_rows && badRows(job),
    job.bigquery && h("section", { key: "bigquery" }, h("h3", {}, "BigQuery jobs"), job.bigquery.map(bigQueryJob)),
    h("section", { key: "timeline" }, h("h3", {}, "Timeline"),
      h("ol.timeline", {}, job.timeline.map(({ at, text }) =>
        h("li", {}, h("time", { datetime: at, title: moment(at) }, clock(at)), h("span", {}, text))))),
  ];
}

const decode = (base64) => new TextDecoder().decode(Uint8Array.from(atob(base64 ?? ""), (c) => c.charCodeAt(0)));

function headline(job) {
  if (job.state === "done") return "Live";
  if (job.state === "superseded") return "Replaced by a newer upload";
  if (job.rows_written) return "Partly live";
  // Neither an export's rows nor an earlier round's are counted.
  const uncounted = job.round || job.bigquery?.some((step) => step.step === "export");
  if (job.finished_at) return uncounted ? "Not fully loaded" : "Not live";
  return uncounted ? "Not fully loaded yet" : "Not live yet";
}

function verdict(job) {
  const partial = job.state !== "done" && job.rows_to_write > 0;
  const pace = [
    partial && `${number(job.rows_written)} of ${count(job.rows_to_write, "row")} written (${percent(job)})`,
    job.rows_per_second && `${number(job.rows_per_second)} rows/s`,
    job.eta_seconds && `about ${duration(job.eta_seconds)} left`,
  ].filter(Boolean).join(" · ");
  return h("div.verdict", { class: job.state },
    h("strong", {}, headline(job)),
    job.state === "done" && h("p", {}, `${summary(job)}. Loaded `, ago(job.finished_at), "; newer uploads win where they overlap."),
    job.state === "running" && !partial && h("p", {}, summary(job)),
    job.waiting_for && h("p", {}, `Waiting for ${job.waiting_for}.`),
    job.error && h("p.error", {}, !job.finished_at && "Last error: ", job.error),
    partial && [progress(job), h("p", {}, pace)]);
}

function actions(job) {
  return [
    canRetry(job) && button("Retry", () => retry(job), { class: "primary" }),
    job.state === "queued" && job.not_before && button("Retry now", () => retry(job)),
    job.finished_at ? canRun(job) && button("Force retry…", () => forceRetry(job)) : button("Cancel…", () => cancel(job)),
    job.object && h("a.button", { href: linkToJobs({ object: job.object, job: "" }) }, "All jobs of this object"),
  ];
}

function facts(values) {
  return h("dl", {}, Object.entries(values).map(([name, value]) =>
    value && [h("dt", { key: name }, name), h("dd", { key: name }, value)]));
}

function badRows(job) {
  const place = (row) => [row.file, row.line ? `line ${row.line}` : row.row && `result row ${row.row}`, row.key && `key ${row.key}`];
  const first = job.first_bad_rows ?? [];
  return h("section", { key: "bad rows" },
    h("h3", {}, first.length < job.bad_rows ? `First ${first.length} of ${count(job.bad_rows, "bad row")}` : count(job.bad_rows, "bad row")),
    h("ul.bad-rows", {}, first.map((row) =>
      h("li", {}, h("strong", {}, place(row).filter(Boolean).join(", ")), h("p", {}, row.cause), row.text && h("pre", {}, row.text)))),
    job.bad_rows_file && h("p.muted", {}, "Report: ", h("span.code", {}, job.bad_rows_file)));
}

function bigQueryJob(step) {
  return facts({
    ID: h("span.code", {}, `${step.location}.${step.id}`),
    Step: [`${step.step} `, badge(step.state)],
    Queued: duration(step.queue_ms / 1000),
    "Slot time": duration(step.slot_ms / 1000),
    Billed: bytes(step.bytes_billed),
    Error: step.error && h("span.problem", {}, step.error),
  });
}
