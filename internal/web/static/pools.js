// A card for each pool: what limits it, its slots and its charts.

import { describeLimits, limit, tapButton } from "./actions.js";
import { charts, spanPicker } from "./chart.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { jobLink, percent, progress, summary } from "./job.js";
import { linkToJobs } from "./route.js";
import { badge, button, section } from "./widgets.js";

const maxSlotsShown = 5;

/** For each limited_by: a tone, a label and what it means. Any other value is why the job count was lowered. */
const limits = new Map([
  ["paused", ["paused", "Paused", "No job starts until it is resumed."]],
  ["no workers", ["failed", "No workers", "Uploads wait in the queue until one starts."]],
  ["idle", ["queued", "Idle", "No job is running."]],
  ["nothing", ["done", "Working", "Nothing holds it back."]],
  ["max_jobs", ["running", "Limited by slots", "Every slot is taken."]],
  ["starting", ["running", "Speeding up", "Writes start slowly."]],
  ["ceiling", ["running", "Limited by its ceiling", "Writes are at max_rows_per_second."]],
  ["worker", ["running", "Limited by the workers", "Rows are not ready any faster."]],
  ["latency", ["running", "Limited by latency", "Any faster, and writes would queue at the table."]],
  ["server", ["paused", "Limited by Bigtable", "It asked for a lower rate."]],
  ["reads", ["paused", "Limited by slow reads", "Probe reads are over max_read_latency."]],
  ["overload", ["failed", "Limited by overload", "The table refused writes, so they have slowed."]],
]);

export function pools(status) {
  const used = status.pools.filter((pool) => pool.slots_used || status.pipelines.some((p) => p.pool === pool.name));
  return section("pools", "Pools", spanPicker(), used.map((pool) => card(pool, status)));
}

function card(pool, status) {
  const [tone, label, meaning] = limits.get(pool.limited_by) ?? ["paused", "Running fewer jobs", pool.limited_by];
  return h("article.card.pool", { key: pool.name, "aria-label": `Pool ${pool.name}` },
    h("div.tap", {},
      h("header", {}, h("h3", {}, pool.name),
        button("Limit…", () => limit(pool), { "aria-label": `Limit ${pool.name}` }),
        tapButton(pool, { class: pool.paused ? "primary" : "danger" })),
      h("p.limited", {}, badge(label, tone), h("span.muted", {}, meaning)),
      slots(pool, status.running.filter((job) => job.owner?.pool === pool.name))),
    charts(pool, status));
}

function slots(pool, running) {
  const total = Math.max(pool.slots, pool.slots_used, running.length);
  const rows = running.toReversed().slice(0, maxSlotsShown).map((job) =>
    h("li.slot", { key: job.id }, jobLink(job),
      h("span.muted", {}, job.phase === "writing" && job.rows_to_write ? percent(job) : summary(job)), progress(job)));
  for (let i = rows.length; i < Math.min(total, maxSlotsShown); i++) {
    rows.push(h("li.slot.free", {}, i < pool.slots_used ? "Taken" : "Free"));
  }
  return [
    h("p.usage", {}, h("strong", {}, `${number(pool.slots_used)} of ${count(pool.slots, "slot")} in use`),
      pool.override
        ? badge(`Override: ${describeLimits(pool.override)}`, "paused")
        : pool.max_rows_per_second && h("span.muted", {}, `at most ${number(pool.max_rows_per_second)} rows/s`)),
    h("ul", {}, rows),
    pool.orphans && h("p.problem", {}, `${count(pool.orphans, "BigQuery job")} still running with no worker`),
    running.length > maxSlotsShown && h("a", { href: linkToJobs({ state: "running" }) }, `${running.length - maxSlotsShown} more running`),
  ];
}
