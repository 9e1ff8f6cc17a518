// Each pipeline's backlog, failures and freshness.

import { tapButton } from "./actions.js";
import { h } from "./dom.js";
import { ago, capped } from "./format.js";
import { linkToJobs } from "./route.js";
import { badge, section, table } from "./widgets.js";

const columns = {
  name: "Pipeline", pool: "Pool", engine: "Engine", running: "Running", queued: "Queued", failed: "Failed",
  newest: "Newest upload loaded", action: "",
};

function jobsLink(filter, text, attributes) {
  const onclick = () => document.getElementById("jobs").focus();
  return h("a", { href: linkToJobs(filter), onclick, ...attributes }, text);
}

export function pipelines(status) {
  const strays = h("p.strays", {},
    status.unmatched && jobsLink({ state: "unmatched" }, `Uploads that match no pipeline: ${capped(status.unmatched)}`),
    status.unreadable && jobsLink({ state: "failed" }, `Unreadable messages: ${capped(status.unreadable)}`, { class: "problem" }));
  return section("pipelines", "Pipelines", strays,
    h("div.card", {}, table(columns, status.pipelines.map((pipeline) => row(pipeline, status)))));
}

function row(pipeline, status) {
  const poolPaused = status.pools.some((pool) => pool.name === pipeline.pool && pool.paused);
  const tally = (state, tone) => {
    const text = capped(pipeline[state]);
    const attributes = { class: tone, "aria-label": `${text} ${state} in ${pipeline.name}` };
    return pipeline[state] ? jobsLink({ state, pipeline: pipeline.name }, text, attributes) : h("span.muted", {}, "0");
  };
  return {
    key: pipeline.name,
    cells: {
      name: [jobsLink({ pipeline: pipeline.name }, pipeline.name), pipeline.paused && badge(poolPaused ? "pool paused" : "paused", "paused")],
      pool: pipeline.pool,
      engine: pipeline.engine,
      running: tally("running"),
      queued: tally("queued"),
      failed: tally("failed", "problem"),
      newest: pipeline.newest_loaded ? ago(pipeline.newest_loaded) : h("span.muted", {}, "none yet"),
      action: !poolPaused && tapButton(pipeline),
    },
  };
}
