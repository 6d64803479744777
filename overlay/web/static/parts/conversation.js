// What is said under a post: open replies, and comments for its author alone.
import { api } from "../kit/api.js";
import { button, form, iconButton, note, tabs } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { confirm, toast } from "../kit/overlays.js";
import { isolated, plural, prose, time } from "../kit/text.js";
import { audienceOf } from "./audience.js";
import { avatar, personLink } from "./avatar.js";

const SHOWN = 2;
export const PAGE = 100; // replies on the screen at once, so that a thread of any length stays quick

export const waitingMark = () =>
  h("span", { class: "pill waiting", title: "It is saved here, and leaves by itself as soon as it can" }, "Waiting");

/** `first` is the place of the first reply shown. `show(null)` goes to the latest, and stays with them. */
function pager(count, first, show) {
  const last = Math.min(first + PAGE, count);
  const step = (label, possible, to) => button(label, () => possible && show(to), { kind: "link", "aria-disabled": !possible });
  return h(
    "div",
    { class: "pager", role: "group", "aria-label": "Pages of replies", tabindex: -1 },
    h("span", {}, `Replies ${(first + 1).toLocaleString()}–${last.toLocaleString()} of ${count.toLocaleString()}`),
    step("First", first > 0, 0),
    step("Earlier", first > 0, Math.max(first - PAGE, 0)),
    step("Later", last < count, last + PAGE < count ? last : null),
    step("Latest", last < count, null),
  );
}

function remark(peer, name, said, ...details) {
  const heading = h("div", { class: "byline" }, personLink(peer, name), details);
  return h("li", { class: "remark" }, avatar(peer, name, { size: "small" }), h("div", {}, heading, prose(said)));
}

export function remarks(item, me, { whole, first, show, changed }) {
  async function remove(reply) {
    const text = "It disappears for all who can read this post.";
    if (!(await confirm({ title: "Remove this reply?", text, action: "Remove", danger: true }))) return;
    await api.delete(`/replies/${reply.id}`);
    await changed();
  }

  async function takeBack() {
    const text = `All your private comments on this post leave ${isolated(item.author_name)}’s peer.`;
    if (!(await confirm({ title: "Take back your comments?", text, action: "Take back", danger: true }))) return;
    await api.delete(`/posts/${item.id}/reactions`, { kind: "comment" });
    await changed();
  }

  const found = item.replies.filter(({ id }) => id === item.matching_reply);
  const replies = (whole ? item.replies : found.length ? found : item.replies.slice(-SHOWN)).map((reply) =>
    remark(
      reply.writer,
      reply.writer_name,
      reply,
      reply.waiting ? waitingMark() : h("span", { class: "when" }, time(reply.created)),
      [item.author, reply.writer].includes(me.peer_id) && iconButton("trash", "Remove reply", () => remove(reply)),
    ),
  );
  const comments = item.my_reactions
    .filter(({ kind }) => kind === "comment")
    .map((comment) =>
      remark(me.peer_id, me.name, comment, h("span", { class: "pill" }, "Private"), iconButton("trash", "Take back comments", takeBack)),
    );
  const hidden = item.reply_count - replies.length;
  const which = found.length ? "other" : "earlier";
  const pages = () => whole && hidden > 0 && pager(item.reply_count, first ?? hidden, show);
  const more = !whole && hidden > 0 && button(`Show ${plural(hidden, `${which} reply`, `${which} replies`)}`, () => show(null), { kind: "link" });
  return [more, pages(), replies.length + comments.length > 0 && h("ul", { class: "remarks" }, replies, comments), pages()];
}

export function responder(item, me, sent) {
  const author = isolated(item.author_name);
  const mine = item.author === me.peer_id;
  const readers = { friends: mine ? "Your friends" : `${author}’s friends`, public: "Anyone" };
  const seenBy = {
    reply: ["eye", `${readers[item.audience] ?? `All in ${isolated(audienceOf(item).label)}`} can read your reply.`],
    comment: ["lock", `Only ${author} will see this.`],
  };
  const text = h("textarea", { rows: 2, dir: "auto", required: true });
  const aside = h("div", { class: "aside", "aria-live": "polite" });
  let kind;

  function choose(chosen) {
    kind = chosen;
    text.placeholder = text.ariaLabel = kind === "reply" ? "Write a reply" : "Write a private comment";
    fill(aside, note(...seenBy[kind]));
    text.focus();
  }

  async function onsubmit() {
    if (kind === "reply") await api.post(`/posts/${item.id}/replies`, { text: text.value });
    else await api.post(`/posts/${item.id}/reactions`, { kind, text: text.value });
    text.value = "";
    toast(kind === "reply" ? "Reply added." : `Sent to ${author} alone.`);
    await sent();
  }

  const kinds = tabs("Kind of message", { reply: "Open reply", comment: "Private comment" }, "reply", choose);
  const node = form({ submit: "Send", onsubmit, aside, class: "form responder" }, !mine && kinds, text);
  choose("reply");
  return { node, open: (chosen) => kinds.children[chosen === "reply" ? 0 : 1].click() };
}
