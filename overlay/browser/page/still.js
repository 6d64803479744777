// A copy of the timeline as it was last shown, to read while Python starts. Nothing in it works but its links.
import { debounced } from "../../web/static/kit/dom.js";
import { listen } from "../../web/static/kit/events.js";

// A browser may take a minute to write localStorage to disk, and a kill would then bring back an old copy.
const KEY = "still";
const POSTS = 10;
const SVG = "http://www.w3.org/2000/svg";
const first = new Set(document.querySelectorAll("link[rel=stylesheet]")); // the app adds others

const atHome = () => ["", "#", "#/"].includes(location.hash);
export const forgetStill = () => caches.delete(KEY);

function described(node, skipped) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  if (skipped.has(node)) return "";
  // A blob: address stops working once the page that made it has closed.
  if (/^(blob:|\/api\/)/.test(node.getAttribute("src"))) return "";
  const attributes = [...node.attributes].map(({ name, value }) => [name, value]);
  return [node.localName, attributes, [...node.childNodes].map((child) => described(child, skipped))];
}

function built(description, inSvg) {
  if (typeof description === "string") return description;
  const [tag, attributes, children] = description;
  const drawn = inSvg || tag === "svg";
  const element = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of attributes) name === "style" ? (element.style.cssText = value) : element.setAttribute(name, value);
  if (element.matches("textarea, input")) element.readOnly = true;
  element.append(...children.map((child) => built(child, drawn)));
  return element;
}

/** Whether there was one to draw. */
export async function drawStill() {
  const saved = atHome() && (await caches.match(KEY, { cacheName: KEY }).catch(() => null));
  if (!saved) return false;
  const [sheets, shell] = await saved.json();
  for (const href of sheets) document.head.append(built(["link", [["rel", "stylesheet"], ["href", href]], []]));
  document.body.replaceChildren(built(shell));
  document.body.firstChild.classList.add("still");
  document.querySelector(".banner")?.replaceChildren("Starting…");
  return true;
}

export function keepStill() {
  const save = debounced(() => {
    const shell = document.querySelector(".shell:not(.still)");
    if (!atHome() || !shell || shell.querySelector(".skeleton")) return;
    const sheets = [...document.querySelectorAll("link[rel=stylesheet]")].filter((link) => !first.has(link));
    const skipped = new Set([...shell.querySelectorAll(".post")].slice(POSTS).concat(...shell.querySelectorAll(".restored")));
    const copy = Response.json([[...new Set(sheets.map((link) => link.getAttribute("href")))], described(shell, skipped)]);
    caches.open(KEY).then((cache) => cache.put(KEY, copy)).catch(forgetStill); // with no room, an old one must not stay
  }, 300);
  new MutationObserver(save).observe(document.body, { childList: true, subtree: true, characterData: true });
  // What was deleted must not linger here, even if the timeline is not on the screen to be copied again.
  listen("deleted edited thread friendship circle muted-words mute", () => (forgetStill(), save()));
}
