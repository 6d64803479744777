// The choices in a post's menu. A page module adds more through its `postMenu` hook.
import { api } from "../kit/api.js";
import { note } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { announce } from "../kit/events.js";
import { confirm, dialog, toast } from "../kit/overlays.js";
import { isolated } from "../kit/text.js";
import { mute } from "./relations.js";

async function remove(item) {
  const text = "It leaves your friends’ peers too, with its replies and reactions. This cannot be undone.";
  if (!(await confirm({ title: "Delete this post?", text, action: "Delete", danger: true }))) return;
  await api.delete(`/posts/${item.id}`);
  toast("Post deleted.");
}

async function showLess(item, card) {
  await api.post(`/posts/${item.id}/less`);
  announce("less", { card });
  toast(`You will see less from ${isolated(item.author_name)}. Nobody is told.`);
}

function explain(item) {
  dialog(
    "Why this post",
    h("p", { class: "prose" }, item.why),
    note("shield", "Each friend’s peer scores its own posts for you, and yours puts them in order. No server takes part."),
  );
}

export function postChoices(item, view, card) {
  const open = { label: "Open post", icon: "link", run: () => location.assign(`#/post/${item.id}`) };
  const added = view.pages.flatMap((page) => page.postMenu?.(item) ?? []);
  if (item.author === view.me.peer_id) {
    return [open, ...added, { label: "Delete", icon: "trash", danger: true, run: () => remove(item) }];
  }
  const hint = "Nobody is told";
  return [
    open,
    item.why && { label: "Why this post", icon: "spark", run: () => explain(item) },
    ...added,
    { label: "Show less like this", hint, icon: "less", run: () => showLess(item, card) },
    { label: `Mute ${isolated(item.author_name)}`, hint, icon: "mute", run: () => mute(item.author) },
  ];
}
