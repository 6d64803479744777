// A person's picture, name and state.
import { forgetPicture, pictureUrl } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { listen } from "../kit/events.js";
import { ago } from "../kit/text.js";

const path = (peer) => `/avatars/${encodeURIComponent(peer)}`;

async function paint(element) {
  const src = await pictureUrl(path(element.dataset.peer)).catch(() => null);
  element.querySelector("img")?.remove();
  if (src) element.append(h("img", { src, alt: "", onerror: (event) => event.target.remove() }));
}

listen("person", ({ peer }) => {
  forgetPicture(path(peer));
  document.querySelectorAll(`.avatar[data-peer="${CSS.escape(peer)}"]`).forEach(paint);
});

/** The colour comes from the id, so two people with one name look different. `size` is "small" or "large". */
export function avatar(peer, name, { size = "", online = false } = {}) {
  const initial = /[\p{L}\p{N}]/u.exec(name)?.[0].toUpperCase() ?? "";
  const classes = `avatar ${size} ${online ? "online" : ""}`;
  const element = h("span", { class: classes, "data-peer": peer, "data-initial": initial, "aria-hidden": true });
  element.style.setProperty("--hue", [...peer].reduce((hue, letter) => (hue * 31 + letter.charCodeAt()) % 65521, 0) % 360);
  paint(element);
  return element;
}

/** A long name is cut short, but never its tag. */
export function personName(label) {
  const [name, tag] = label.split("#");
  return h("span", { class: "name" }, h("bdi", {}, name.trim()), tag && h("span", { class: "tag" }, ` #${tag}`));
}

export const personLink = (peer, label) => h("a", { class: "person", href: `#/person/${peer}` }, personName(label));

export function presence(person) {
  const seen = person.online ? "Online" : person.last_seen ? `Last seen ${ago(person.last_seen)}` : "Offline";
  const states = {
    friend: person.personal ? seen : `${seen} · through a circle`,
    pending: "Pending · finishes by itself when they answer",
    blocked: "Blocked",
    followed: "You follow their public posts",
    stranger: "Not a friend",
  };
  return [states[person.state], person.muted && "Muted", person.problem].filter(Boolean).join(" · ");
}
