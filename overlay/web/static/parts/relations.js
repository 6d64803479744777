// Changing what someone is to us. Each change says who will know.
import { api } from "../kit/api.js";
import { announce } from "../kit/events.js";
import { confirm, toast } from "../kit/overlays.js";
import { isolated } from "../kit/text.js";

export async function act(action, who, done, options) {
  const person = await api.post(`/people/${action}`, { who });
  announce(action, { peer: who });
  toast(done.replace("NAME", () => isolated(person.label)), options);
}

export const unmute = (who) => act("unmute", who, "NAME is back in your timeline.");
export const mute = (who) => act("mute", who, "NAME is muted, and is not told.", { undo: () => unmute(who) });
export const unblock = (who) => act("unblock", who, "NAME is unblocked. A personal friendship needs a new invite.");
export const follow = (who) => act("follow", who, "You follow NAME. Their peer can see that you read them.");

export function personChoices(person) {
  const [who, name] = [person.peer_id, isolated(person.label)];

  const asking = (action, label, text, done) => async () => {
    if (await confirm({ title: `${label} ${name}?`, text, action: label, danger: true })) await act(action, who, done);
  };
  const unfriend = asking(
    "unfriend",
    "Unfriend",
    "You stop getting each other’s posts for friends, and each keeps the earlier ones. Their peer is told. To be friends again takes a new invite.",
    "NAME is no longer your friend.",
  );
  const block = asking(
    "block",
    "Block",
    [
      "Their posts and replies are hidden from you, and others still see them. Any friendship ends.",
      "They cannot read your later posts, or your later replies in a circle, and may notice that. They keep what they have, " +
        "and can still read what you write in public or under a common friend’s post.",
      "You can undo it. In a circle, each of you then sees what the other wrote meanwhile.",
    ],
    "NAME is blocked.",
  );
  if (person.state === "blocked") return [{ label: "Unblock", icon: "block", run: () => unblock(who) }];
  return [
    !person.muted && { label: "Mute", hint: "Nobody is told", icon: "mute", run: () => mute(who) },
    (person.muted || person.less > 0) && { label: person.muted ? "Unmute" : "Undo “show less”", icon: "eye", run: () => unmute(who) },
    person.followed && { label: "Unfollow", icon: "less", run: () => act("unfollow", who, "You no longer follow NAME.") },
    (person.personal || person.state === "pending") && { label: "Unfriend", icon: "less", danger: true, run: unfriend },
    { label: "Block", icon: "block", danger: true, run: block },
  ];
}
