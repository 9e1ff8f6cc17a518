// What is being looked at lives in the URL's fragment, so that a view can be
// linked to and Back works. Its fields are state, pipeline, object, job, and
// pages: the cursors that led to this page of jobs, separated by dots.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Returns a link to this view, with some fields changed. */
export function link(changes) {
  const fields = Object.entries({ ...route(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

/** Returns a link to the first page of the jobs that match. */
export const linkToJobs = (filter) => link({ state: "", pipeline: "", object: "", pages: "", ...filter });

export const cursors = () => route().pages?.split(".") ?? [];
