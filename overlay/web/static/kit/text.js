// Times, amounts, and people's own words.
import { h } from "./dom.js";

// No control characters, which could make an address read as another.
const LINK = /(https?:\/\/[^\s<>"\p{C}]+|(?:web\+p2pcf:)?p2pcf1:[\w-]{40,})/u;
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export const plural = (count, word, words = `${word}s`) => `${count.toLocaleString()} ${count === 1 ? word : words}`;

/** For a name inside a sentence, so that its direction cannot reorder the words around it. */
export const isolated = (name) => `\u2068${name}\u2069`;

export function day(seconds) {
  const date = new Date(seconds * 1000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(undefined, { month: "short", day: "numeric", year });
}

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  if (age > 7 * 86400) return day(seconds);
  const [unit, length] = UNITS.find(([, each]) => age >= each) ?? [];
  return unit ? `${Math.floor(age / length)} ${unit} ago` : "just now";
}

export function time(seconds) {
  const date = new Date(seconds * 1000);
  return h("time", { datetime: date.toJSON(), title: date.toLocaleString() }, ago(seconds));
}

setInterval(() => {
  for (const element of document.querySelectorAll("time[datetime]")) {
    element.textContent = ago(Date.parse(element.dateTime) / 1000);
  }
}, 60_000);

export function size(bytes) {
  const [unit, length] = [["GB", 1e9], ["MB", 1e6], ["kB", 1e3]].find(([, each]) => bytes >= each) ?? ["B", 1];
  return `${(bytes / length).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
}

function link(found) {
  if (!found.startsWith("http")) return h("a", { href: `#/accept/${found}` }, "Open this invite");
  let end = found.length;
  const closes = found.includes("(") ? "" : ")";
  while (`.,;:!?'${closes}`.includes(found[end - 1])) end -= 1;
  const address = found.slice(0, end);
  if (!URL.canParse(address)) return found;
  const { href } = new URL(address);
  return [h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, address), found.slice(end)];
}

/** Text as it was written, with its web addresses as links. */
export const prose = (text) =>
  h("p", { class: "prose", dir: "auto" }, text.split(LINK).map((part, index) => (index % 2 ? link(part) : part)));
