// Numbers and times, in words.

import { h } from "./dom.js";

/** Where the server stops counting: operate.MaxCount. */
const maxCount = 1000;

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const number = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capped = (n) => number(n) + (n >= maxCount ? "+" : "");

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${Number((n / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 100) return `${Math.ceil(Math.max(seconds, 0))} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export const secondsUntil = (time) => (new Date(time) - Date.now()) / 1000;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const moment = (time) => new Date(time).toLocaleString("sv"); // 2026-01-31 23:59:59, in local time
export const ago = (time) => h("time", { datetime: time, title: moment(time) }, `${duration(-secondsUntil(time))} ago`);
