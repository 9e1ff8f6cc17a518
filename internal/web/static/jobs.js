// The job list, with its filters and pages.

import { cancel, retry, retryAll, submit } from "./actions.js";
import { jobs as feed, status } from "./api.js";
import { h } from "./dom.js";
import { ago } from "./format.js";
import { canRetry, jobLink, progress, summary } from "./job.js";
import { cursors, link, linkToJobs, route } from "./route.js";
import { badge, button, empty, pipelineOptions, section, table } from "./widgets.js";

const states = ["queued", "running", "done", "failed", "cancelled", "superseded", "unmatched"];
const columns = { state: "State", upload: "Upload", pipeline: "Pipeline", result: "Result", uploaded: "Uploaded", action: "" };

export function jobs() {
  const { state, pipeline, object } = route();
  const retryable = state === "cancelled" ? state : "failed";
  const controls = [
    feed.data?.jobs.some((job) => job.state === retryable) &&
      button(`Retry all ${retryable}…`, () => retryAll({ state: retryable, pipeline, object })),
    object && h("a.button", { href: linkToJobs({}) }, "Clear search"),
    h("div.controls", {}, filters(state, pipeline)),
  ];
  return section("jobs", object ? `Jobs for ${object}…` : "Jobs", controls, h("div.card", {}, list()), pager());
}

function filters(state = "", pipeline = "") {
  const onchange = (event) => location.assign(link({ pipeline: event.target.value, pages: "" }));
  // A link may name a pipeline that has left the config.
  const names = new Set([...(status.data?.pipelines.map((p) => p.name) ?? []), pipeline].filter(Boolean));
  return [
    h("nav.segments", { "aria-label": "Filter by state" }, ["", ...states].map((choice) =>
      h("a", { href: link({ state: choice, pages: "" }), "aria-current": choice === state && "true" }, choice || "all"))),
    h("select", { "aria-label": "Filter by pipeline", onchange }, pipelineOptions([...names], pipeline)),
  ];
}

function list() {
  const problem = feed.error && !(status.error && feed.data) && empty("The jobs could not be read", feed.error);
  if (!feed.data) return problem || empty("Loading…");
  return [problem, feed.data.jobs.length ? table(columns, feed.data.jobs.map(row)) : nothing()];
}

function nothing() {
  const { state, pipeline, object, pages } = route();
  if (pages) return empty("No more jobs");
  if (state || pipeline) return empty(["No", state, "jobs", pipeline && `in ${pipeline}`].filter(Boolean).join(" "));
  if (object) {
    return empty("No job has an object that starts with this",
      "A search matches from the start of the URL. If the file is in the bucket, its notification has not come: submit it.",
      button("Submit it…", () => submit(object)));
  }
  return empty("No jobs yet", "Upload a file that a pipeline matches, or submit files that are already in the bucket.");
}

function row(job) {
  const label = (verb) => ({ "aria-label": `${verb} ${job.object}` });
  const unfinished = ["queued", "running"].includes(job.state);
  const text = summary(job);
  return {
    key: job.id,
    "data-job": job.id,
    "aria-current": job.id === route().job && "true",
    cells: {
      state: badge(job.state),
      upload: jobLink(job),
      pipeline: job.pipeline,
      result: h("div", {}, job.state === "running" && progress(job), h("span", { title: text, class: job.state === "failed" && "problem" }, text)),
      uploaded: ago(job.uploaded_at ?? job.queued_at),
      action: [
        canRetry(job) && button("Retry", () => retry(job), label("Retry")),
        unfinished && button("Cancel…", () => cancel(job), label("Cancel")),
      ],
    },
  };
}

function pager() {
  const trail = cursors();
  const next = feed.data?.next;
  // Both links stay while a page loads, so that the keyboard can go on through the pages.
  const turn = (text, pages) => h("a.button", { key: text, href: link(pages && { pages: pages.join(".") }), "aria-disabled": !pages && "true" }, text);
  return (next || trail.length > 0 || !feed.data) && h("nav.pager", { "aria-label": "Pages" },
    turn("Previous", trail.length > 0 && trail.slice(0, -1)),
    h("span.muted", {}, `Page ${trail.length + 1}`),
    turn("Next", next && [...trail, next]));
}
