// Circles: one's own, each one's members, and the look at who is in one before joining it.
import { api } from "../kit/api.js";
import { button, empty, field, form, note, row, section } from "../kit/controls.js";
import { debounced, h } from "../kit/dom.js";
import { confirm, dialog, toast } from "../kit/overlays.js";
import { isolated, plural } from "../kit/text.js";
import { avatar, personName } from "../parts/avatar.js";
import { askForInvite, inviteDialog } from "../parts/invites.js";

const act = (deed, circle, more) => api.post(`/circles/${deed}`, { circle: circle.id, ...more });

function summary({ state, members, mine, organiser_name }) {
  if (state === "pending") return `Pending · finishes by itself when ${isolated(organiser_name)} is online`;
  return `${plural(members, "member")} · organised by ${mine ? "you" : isolated(organiser_name)}`;
}

const memberRow = (member, more) =>
  row({
    lead: avatar(member.peer_id, member.name),
    title: personName(member.name),
    detail: [member.organiser && "Organiser", member.blocked && "Blocked, so not your friend"].filter(Boolean).join(" · "),
    ...more,
  });

function create() {
  async function onsubmit({ name }) {
    location.assign(`#/circles/${(await api.post("/circles", { name })).id}`);
  }
  const name = field("Name", { name: "name", required: true, maxlength: 60, autofocus: true }, "You organise it: you invite and remove its members.");
  dialog("Create a circle", form({ submit: "Create", onsubmit }, name));
}

function listCircles(circles) {
  const actions = [button("Create a circle", create, { kind: "primary", icon: "add" }), button("Join one", askForInvite)];
  if (!circles.length) {
    const text = "One invite makes a whole club friends. Its members see only what you post to the circle or in public.";
    return empty({ icon: "circle", title: "You are in no circle yet", text, action: actions });
  }
  const line = (circle) =>
    row({ lead: avatar(circle.id, circle.name), title: personName(circle.name), detail: summary(circle), href: `#/circles/${circle.id}` });
  return [h("div", { class: "toolbar wrap" }, actions), section(null, circles.map(line))];
}

async function invite(circle) {
  const warning = "Anyone who has it can join and read the circle’s posts, earlier ones too, until you revoke it.";
  await inviteDialog(`Invite people to ${isolated(circle.name)}`, (await act("invite", circle)).invite, warning);
}

async function revoke(circle) {
  const text = "It will admit nobody, not even those whose request is still on its way. The members stay.";
  if (!(await confirm({ title: "Revoke the invite?", text, action: "Revoke", danger: true }))) return;
  await act("revoke", circle);
  toast("Invite revoked.");
}

async function remove(circle, member) {
  const text = "They get no later post. The invite is revoked too, since they could return with it under a new name.";
  if (!(await confirm({ title: `Remove ${isolated(member.name)}?`, text, action: "Remove", danger: true }))) return;
  await act("remove", circle, { who: member.peer_id });
  toast(`${isolated(member.name)} is removed.`);
}

async function part(circle) {
  const [action, text] = circle.mine
    ? ["Close", "It ends for all its members, and cannot be reopened."]
    : ["Leave", "The friendships that only this circle made will end."];
  if (!(await confirm({ title: `${action} ${isolated(circle.name)}?`, text, action, danger: true }))) return;
  await act(action.toLowerCase(), circle);
  location.replace("#/circles");
}

async function showCircle(view, circle) {
  view.setTitle(circle.name);
  const members = circle.state === "member" ? await api.get("/circles/members", { circle: circle.id }) : [];
  const line = (member) =>
    memberRow(member, {
      href: `#/person/${member.peer_id}`,
      actions: circle.mine && !member.organiser && button("Remove", () => remove(circle, member), { kind: "quiet", "aria-label": `Remove ${member.name}` }),
    });
  return [
    circle.mine &&
      h(
        "div",
        { class: "toolbar wrap" },
        button("Invite people", () => invite(circle), { kind: "primary", icon: "invite" }),
        circle.inviting && button("Revoke the invite", () => revoke(circle)),
      ),
    section(summary(circle), members.map(line)),
    section(null, h("div", { class: "actions" }, button(circle.mine ? "Close this circle" : "Leave this circle", () => part(circle)))),
  ];
}

async function render(view) {
  view.on("circle person resumed", debounced(view.reload));
  const circles = await api.get("/circles");
  if (!view.args[0]) return listCircles(circles);
  const circle = circles.find(({ id }) => id === view.args[0]);
  const action = button("Your circles", "#/circles");
  return circle ? showCircle(view, circle) : empty({ icon: "circle", title: "You are not in this circle", action });
}

async function lookThenJoin(text) {
  const { name, organiser_name: organiser, members } = await api.post("/circles/preview", { invite: text });
  async function onsubmit() {
    const { state } = await api.post("/invites/accept", { invite: text });
    location.replace("#/circles");
    toast(state === "friend" ? `You are in ${isolated(name)}.` : `${isolated(organiser)} is away. This will finish by itself.`);
  }
  const who = members
    ? [h("p", {}, `${plural(members.length, "member")} will become your ${members.length === 1 ? "friend" : "friends"}, as will those who join later.`), h("div", { class: "roster", tabindex: 0, role: "group", "aria-label": "Members" }, members.map((member) => memberRow(member)))]
    : h("p", {}, `${isolated(organiser)} is away, so the members cannot be shown yet. Come back later, or join now and a notification will name them.`);
  const reach = note("lock", "They see nothing that you wrote for personal friends.");
  const element = dialog(`Join ${isolated(name)}?`, form({ submit: "Join", onsubmit, aside: button("Not now", () => element.close()) }, who, reach));
}

async function audiences() {
  const circles = (await api.get("/circles")).filter(({ state }) => state === "member");
  const choices = circles.map(({ id, name, members }) => ({
    id,
    label: name,
    seenBy: `Only the members of ${isolated(name)} will see this (${members} now).`,
    fields: { circle: id },
    canPin: true,
  }));
  if (!circles.length || (await api.get("/status")).personal_friends) return choices;
  const nobody = { id: "friends", icon: "alert", seenBy: "Nobody will see this yet: all your friends come through a circle." };
  return [nobody, { ...choices[0], usual: true }, ...choices.slice(1)];
}

export default {
  path: "circles",
  title: "Circles",
  icon: "circle",
  nav: true,
  styles: "css/circles.css",
  render,
  audiences,
  acceptInvite: { circle: lookThenJoin },
};
