// One post, with all that can be done to it.
import { api } from "../kit/api.js";
import { button, note } from "../kit/controls.js";
import { debounced, fill, h } from "../kit/dom.js";
import { announce, listen } from "../kit/events.js";
import { icon } from "../kit/icons.js";
import { confirm, menu, toast } from "../kit/overlays.js";
import { day, FOR_AN_APP, isForPeople, isolated, prose, time } from "../kit/text.js";
import { audienceOf } from "./audience.js";
import { avatar, personLink } from "./avatar.js";
import { PAGE, remarks, responder, waitingMark } from "./conversation.js";
import { gallery } from "./gallery.js";
import { postChoices } from "./post-menu.js";

const LONGEST_PAUSE = 20_000;

function body(item, whole) {
  if (!isForPeople(item)) return [h("div", { class: "foreign", title: item.content_type }, note("info", FOR_AN_APP))];
  const text = prose(item);
  if (whole || (item.text.length < 900 && item.text.split("\n").length < 14)) return [text];
  text.classList.add("folded");
  const more = button("Show more", () => (text.classList.remove("folded"), more.remove()), { kind: "link" });
  return [text, more];
}

function context(item, mine, card) {
  async function dismiss() {
    await api.post(`/posts/${item.id}/dismiss`);
    card.remove();
    toast("Dismissed. Nobody is told.");
  }
  if (item.pinned_until) {
    const onTop = !mine && item.why.startsWith("Pinned");
    return [note("pin", `Pinned until ${day(item.pinned_until)}`), onTop && button("Dismiss", dismiss, { kind: "link" })];
  }
  return item.shared_by.length > 0 && note("share", `Shared by ${item.shared_by.map(isolated).join(", ")}`);
}

/** A line of a card that takes no room while it has nothing to say. */
function optional(element, name, ...children) {
  element.hidden = !fill(element, children).firstChild;
  element.classList.toggle(name, !element.hidden);
}

function action(name, label, hint, work) {
  return button(label, work, { kind: `act ${name}`, icon: name, title: hint });
}

/** `whole` is for a post on a page of its own. */
export function postCard(item, view, { whole = false, signal = view.signal } = {}) {
  const mine = item.author === view.me.peer_id;
  const author = isolated(item.author_name);
  const card = h("article", { class: "post", "data-id": item.id, "data-author": item.author });
  const said = h("div", { class: "said" });
  const received = h("a", { class: "received", href: `#/post/${item.id}`, title: "Only you see these" });
  const has = (kind) => item.my_reactions.some((reaction) => reaction.kind === kind);
  const [above, marks, why, readers] = [h("div"), h("div"), h("div"), h("span", { class: "audience" })];
  let words = body(item, whole);
  let opened = whole; // a page of replies is shown, and not only the last few
  let first = null; // the place of that page's first reply, or null for the latest
  let [turn, pause, asking] = [0, 500, null];
  let form;

  async function reload() {
    const ours = ++turn;
    const part = opened ? { first: first ?? -PAGE, limit: PAGE } : { first: -5 };
    const fresh = await api.get(`/posts/${item.id}`, part).catch(() => null);
    if (ours !== turn) return;
    if (!fresh) return watchWaiting();
    if (first !== null && !fresh.replies.length) return show(null); // so many were removed that this page has gone
    const before = JSON.stringify(item);
    const reworded = fresh.text !== item.text;
    Object.assign(item, fresh, { why: item.why });
    if (reworded) {
      const old = words;
      old[0].before(...(words = body(item, whole)));
      for (const each of old) each.remove();
    }
    // Drawing again would take the reader's selection and focus away.
    if (JSON.stringify(item) === before) watchWaiting();
    else draw();
  }

  async function show(place) {
    [opened, first] = [true, place];
    await reload();
    draw();
    said.querySelector(".pager")?.focus();
  }

  /** No event says that something has left this peer, so we ask, less and less often. */
  function watchWaiting() {
    clearTimeout(asking);
    if (signal.aborted || card.classList.contains("gone") || ![item, ...item.replies].some(({ waiting }) => waiting)) return (pause = 500);
    asking = setTimeout(reload, pause);
    pause = Math.min(2 * pause, LONGEST_PAUSE);
  }

  async function flip(kind, done) {
    const path = `/posts/${item.id}/reactions`;
    const undo = has(kind);
    await (undo ? api.delete(path, { kind }) : api.post(path, { kind }));
    item.my_reactions = undo ? item.my_reactions.filter((each) => each.kind !== kind) : [...item.my_reactions, { kind }];
    draw();
    toast(undo ? "Taken back." : done);
  }

  async function share() {
    const text = `Your friends will see it, with your name. ${author} will know.`;
    if (has("share") || (await confirm({ title: "Share this post?", text, action: "Share" }))) {
      await flip("share", "Shared with your friends.");
    }
  }

  function respond(kind) {
    form ??= responder(item, view.me, () => ((first = null), reload()));
    said.after(form.node);
    form.open(kind);
    form.node.scrollIntoView({ block: "nearest" }); // with the line that says who will see it
  }

  const buttons = {
    like: !mine && action("heart", "Like", `Only ${author} sees your like`, () => flip("like", `Liked. Only ${author} sees this.`)),
    reply: action("reply", "Reply", "All who can read this post see a reply", () => respond("reply")),
    comment: !mine && action("comment", "Comment", `Only ${author} sees your comment`, () => respond("comment")),
    share: !mine && item.audience === "public" && action("share", "Share", "Your friends see what you share", share),
  };

  function draw() {
    for (const kind of ["like", "share"]) if (buttons[kind]) buttons[kind].ariaPressed = has(kind);
    const { icon: mark, label, href, past } = audienceOf(item);
    fill(readers, icon(mark), h(href ? "a" : "span", { href }, h("bdi", {}, label)));
    for (const each of Object.values(buttons)) if (each) each.hidden = Boolean(past);
    card.classList.toggle("pinned", Boolean(item.pinned_until));
    optional(above, "context", context(item, mine, card));
    const explained = item.why && above.hidden && item.why !== "Newest first" && !item.why.startsWith("Pinned");
    optional(why, "why", explained && note("spark", h("span", { class: "unseen" }, "Why this post: "), item.why));
    const edited = item.edited && h("span", { class: "when", title: new Date(item.edited * 1000).toLocaleString() }, "Edited");
    optional(marks, "marks", edited, item.waiting && waitingMark());
    fill(said, remarks(item, view.me, { whole: opened, first, show, changed: reload }));
    const counts = Object.entries({ like: "heart", comment: "comment", share: "share" })
      .filter(([kind]) => item.received[kind])
      .map(([kind, name]) => h("span", {}, icon(name), item.received[kind], h("span", { class: "unseen" }, ` ${kind}s `)));
    fill(received, counts).hidden = !counts.length;
    watchWaiting();
  }

  // Others' posts stay still unless the reader has joined in, so that nothing moves while it is read.
  const soon = debounced(reload);
  function changed({ kind, post }) {
    if (kind !== "resumed" && post !== item.id) return;
    if (mine || opened || form || kind === "edited") soon();
  }

  function deleted({ post }) {
    if (post !== item.id) return;
    if (mine && !whole) card.remove();
    else card.style.minHeight = `${card.offsetHeight}px`;
    card.classList.add("gone");
    fill(card, note("trash", "This post was deleted."));
    announce("recount");
  }

  listen("reply reaction thread edited resumed", changed, signal);
  listen("block", ({ peer }) => item.replies.some(({ writer }) => writer === peer) && soon(), signal);
  listen("audiences", draw, signal);
  listen("deleted", deleted, signal);
  draw();
  const byline = h(
    "div",
    { class: "byline" },
    personLink(item.author, item.author_name),
    h("a", { class: "when", href: `#/post/${item.id}` }, time(item.created)),
    readers,
    menu("More about this post", () => postChoices(item, view, card)),
  );
  return fill(
    card,
    above,
    avatar(item.author, item.author_name),
    h(
      "div",
      { class: "body" },
      byline,
      words,
      gallery(item),
      marks,
      why,
      h("div", { class: "acts" }, Object.values(buttons), received),
      said,
    ),
  );
}
