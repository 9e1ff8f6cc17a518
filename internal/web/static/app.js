// Puts the views together, and follows the URL and the keyboard.

import { submit } from "./actions.js";
import { refresh, status } from "./api.js";
import { detail } from "./detail.js";
import { h, render } from "./dom.js";
import { clock, count } from "./format.js";
import { jobs } from "./jobs.js";
import { pipelines } from "./pipelines.js";
import { pools } from "./pools.js";
import { link, linkToJobs, route } from "./route.js";
import { badge } from "./widgets.js";

const typingMillis = 250;
const jobID = /^[0-9a-f]{6,20}$/;

const byID = (id) => document.getElementById(id);
const query = byID("query");

function draw() {
  const { data, error, answeredAt } = status;
  const { object, job } = route();
  document.title = [error && "Disconnected", data?.project, "Jaguchi"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", Boolean(error));
  render(byID("fleet"), data && [
    h("span.muted", {}, data.project),
    !error && badge(count(data.workers, "worker"), data.workers ? "done" : "failed"),
  ]);
  render(byID("outage"), error && h("p", {}, h("strong", {}, "Disconnected. "), error, data && ` Showing how things stood at ${clock(answeredAt)}.`));
  // A search has the page to itself, so that its answer is in sight.
  render(byID("main"), data && !object && [pools(data), pipelines(data)], (data || error) && jobs());
  render(byID("detail"), job && detail());
}

let openJob, opener;
/** The timer of a search that waits for the typing to rest. */
let typing;

function followRoute() {
  const { object = "", job } = route();
  const focused = document.activeElement;
  const disagrees = focused !== query || (!job && searchedObject() !== object);
  if (disagrees && !typing) query.value = object;
  refresh();
  if (job && job !== openJob && focused !== query) {
    opener = focused;
    byID("detail").focus({ preventScroll: true });
  } else if (!job && openJob && focused !== query) {
    (opener?.isConnected ? opener : byID("main")).focus();
  }
  openJob = job;
}

function searchedObject() {
  const text = query.value.trim();
  if ("gs://".startsWith(text) || jobID.test(text)) return "";
  return text.startsWith("gs://") ? text : `gs://${text}`;
}

function search() {
  clearTimeout(typing);
  typing = undefined;
  const [job] = query.value.trim().match(jobID) ?? [];
  const target = linkToJobs({ object: searchedObject(), job });
  // One step of Back leaves a search, however many keys it took.
  location[route().object ? "replace" : "assign"](target);
}

query.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, typingMillis);
};
byID("search").onsubmit = (event) => {
  event.preventDefault();
  search();
};
byID("submit").onclick = () => submit(route().object);

document.onkeydown = (event) => {
  if (event.target.closest("dialog, input, select") || event.ctrlKey || event.metaKey) return;
  if (event.key === "/") {
    event.preventDefault();
    query.focus();
    query.select();
  } else if (event.key === "Escape") {
    location.assign(route().job ? link({ job: "" }) : linkToJobs({}));
  }
};

addEventListener("redraw", draw);
addEventListener("hashchange", followRoute);
document.addEventListener("visibilitychange", refresh);
followRoute();
