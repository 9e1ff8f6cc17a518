// Small pieces that several views share.

import { h } from "./dom.js";

/** The second click of a double click is dropped: it would undo a pause. */
export function button(label, action, attributes = {}) {
  const onclick = (event) => event.detail < 2 && action();
  return h("button", { type: "button", key: label, onclick, ...attributes }, label);
}

export const badge = (text, tone = text) => h("span.badge", { class: tone }, text);

export const empty = (title, ...advice) => h("div.empty", {}, h("strong", {}, title), advice.map((line) => h("p", {}, line)));

export function section(id, title, controls, ...content) {
  return h("section", { id, key: id, tabindex: -1, "aria-label": title },
    h("header", {}, h("h2", {}, title), controls), content);
}

/** Columns maps each column's class to its heading. Rows have a key, and a cell for each column. */
export function table(columns, rows) {
  const names = Object.keys(columns);
  return h("table", {},
    h("thead", {}, h("tr", {}, names.map((name) => h("th", { scope: "col", class: name }, columns[name])))),
    h("tbody", {}, rows.map(({ cells, ...attributes }) =>
      h("tr", attributes, names.map((name) => h("td", { class: name, "data-label": columns[name] }, cells[name]))))));
}

export function pipelineOptions(pipelines, chosen) {
  return [
    h("option", { value: "", selected: !chosen }, "All pipelines"),
    pipelines.map((name) => h("option", { key: name, value: name, selected: name === chosen }, name)),
  ];
}
