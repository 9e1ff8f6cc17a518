// How an action asks first, and how it reports.

import { h, render } from "./dom.js";
import { button } from "./widgets.js";

const noticeMillis = 6000;
const dialog = document.getElementById("dialog");
const notice = document.getElementById("notice");
let noticeTimer;

/** Shows an outcome. One that has more to it than a line stays until it is dismissed. */
function tell(lines, failed) {
  const dismiss = () => render(notice);
  clearTimeout(noticeTimer);
  render(notice, h("div.notice", { class: failed && "failed" },
    h("div", {}, lines.map((line) => h("p", {}, line))), button("Dismiss", dismiss)));
  if (!failed && lines.length === 1) noticeTimer = setTimeout(dismiss, noticeMillis);
}

/** Runs an action, which returns the line or lines to report. */
export async function perform(action) {
  try {
    tell([await action()].flat());
  } catch (error) {
    tell([error.message], true);
  }
}

/**
 * Opens a form. Confirm, and preview if there is one, take its fields' values.
 * The form stays open to show a preview or a refusal.
 */
export function ask({ title, body, verb, confirm, preview }) {
  const key = Math.random();
  const values = () => Object.fromEntries(new FormData(dialog.firstChild));
  const isOpen = () => dialog.open && dialog.firstChild === form;
  let busy = false;

  async function attempt(action) {
    if (busy || !form.reportValidity()) return;
    busy = true;
    draw(h("p.muted", {}, "Working…"));
    const { lines, failed } = await action(values()).then(
      (report) => ({ lines: [report].flat() }),
      (error) => ({ lines: [error.message], failed: true }),
    );
    busy = false;
    if (isOpen() && (failed || action === preview)) {
      draw(lines.map((line) => h("p", { class: failed && "problem" }, line)));
      return;
    }
    if (isOpen()) dialog.close();
    tell(lines, failed);
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(confirm);
  }

  function draw(outcome) {
    render(dialog, h("form", { key, onsubmit },
      h("h2", { id: "dialog-title" }, title), body,
      h("div.outcome", { role: "status" }, outcome),
      h("footer", {},
        button("Close", () => dialog.close()),
        preview && button("Preview", () => attempt(preview)),
        h("button.primary", {}, verb))));
  }

  draw();
  const form = dialog.firstChild;
  dialog.showModal();
}
