// One post, with all that can be done to it.
import { api } from "../kit/api.js";
import { button, note } from "../kit/controls.js";
import { debounced, fill, h } from "../kit/dom.js";
import { announce, listen } from "../kit/events.js";
import { icon } from "../kit/icons.js";
import { confirm, menu, toast } from "../kit/overlays.js";
import { day, isolated, prose, time } from "../kit/text.js";
import { audienceOf } from "./audience.js";
import { avatar, personLink } from "./avatar.js";
import { remarks, responder } from "./conversation.js";
import { gallery } from "./gallery.js";
import { postChoices } from "./post-menu.js";

function body(item, whole) {
  const text = prose(item);
  const foreign = !item.content_type.startsWith("text/") && note("info", `Written by an app, as ${item.content_type}.`);
  if (whole || (item.text.length < 900 && item.text.split("\n").length < 14)) return [foreign, item.text && text];
  text.classList.add("folded");
  const more = button("Show more", () => (text.classList.remove("folded"), more.remove()), { kind: "link" });
  return [foreign, text, more];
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

function action(name, label, hint, work) {
  return button(label, work, { kind: `act ${name}`, icon: name, title: hint });
}

/** `whole` is for a post on a page of its own. */
export function postCard(item, view, { whole = false, signal = view.signal } = {}) {
  const mine = item.author === view.me.peer_id;
  const author = isolated(item.author_name);
  const audience = audienceOf(item);
  const card = h("article", { class: `post ${item.pinned_until ? "pinned" : ""}`, "data-id": item.id, "data-author": item.author });
  const said = h("div", { class: "said" });
  const received = h("a", { class: "received", href: `#/post/${item.id}`, title: "Only you see these" });
  const has = (kind) => item.my_reactions.some((reaction) => reaction.kind === kind);
  let form;

  async function reload() {
    const fresh = await api.get(`/posts/${item.id}`).catch(() => null);
    if (fresh) Object.assign(item, fresh, { why: item.why });
    draw();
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
    form ??= responder(item, view.me, reload);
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
    const expand = () => ((whole = true), reload());
    fill(said, remarks(item, view.me, { whole, expand, changed: reload }));
    const counts = Object.entries({ like: "heart", comment: "comment", share: "share" })
      .filter(([kind]) => item.received[kind])
      .map(([kind, name]) => h("span", {}, icon(name), item.received[kind], h("span", { class: "unseen" }, ` ${kind}s `)));
    fill(received, counts).hidden = !counts.length;
  }

  // Others' posts stay still unless the reader has joined in, so that nothing moves while it is read.
  const soon = debounced(reload);
  function changed({ kind, peer, post }) {
    const concerned = kind === "resumed" || post === item.id || (kind === "shelf" && peer === item.author);
    if (concerned && (mine || whole || form)) soon();
  }

  function deleted({ post }) {
    if (post !== item.id) return;
    if (mine && !whole) card.remove();
    else card.style.minHeight = `${card.offsetHeight}px`;
    card.classList.add("gone");
    fill(card, note("trash", "This post was deleted."));
    announce("recount");
  }

  listen("reply reaction shelf resumed", changed, signal);
  listen("deleted", deleted, signal);
  draw();
  const byline = h(
    "div",
    { class: "byline" },
    personLink(item.author, item.author_name),
    h("a", { class: "when", href: `#/post/${item.id}` }, time(item.created)),
    h("span", { class: "audience" }, icon(audience.icon), h("bdi", {}, audience.label)),
    menu("More about this post", () => postChoices(item, view, card)),
  );
  const above = context(item, mine, card);
  const explained = item.why && !above && item.why !== "Newest first";
  return fill(
    card,
    above && h("div", { class: "context" }, above),
    avatar(item.author, item.author_name),
    h(
      "div",
      { class: "body" },
      byline,
      body(item, whole),
      gallery(item),
      explained && h("div", { class: "why" }, note("spark", h("span", { class: "unseen" }, "Why this post: "), item.why)),
      h("div", { class: "acts" }, Object.values(buttons), received),
      said,
    ),
  );
}
