// Who a post is for. A page module adds choices through its `audiences` hook.
import { announce } from "../kit/events.js";

const BUILT_IN = [
  { id: "friends", label: "Friends", icon: "people", seenBy: "Only your friends will see this.", canPin: true },
  { id: "public", label: "Public", icon: "globe", seenBy: "Anyone can read and share this.", fields: { public: true } },
];
let known = BUILT_IN;

export async function loadAudiences(pages) {
  const added = await Promise.all(pages.map((page) => page.audiences?.() ?? []));
  const byId = new Map(BUILT_IN.map((audience) => [audience.id, audience]));
  for (const audience of added.flat()) byId.set(audience.id, { icon: "circle", ...byId.get(audience.id), ...audience });
  const before = JSON.stringify(known);
  known = [...byId.values()];
  if (JSON.stringify(known) !== before) announce("audiences");
}

/** Those that can be written to. A `past` one can only be read. */
export const audiences = () => known.filter(({ past }) => !past);

export const usualAudience = () => known.find(({ usual }) => usual)?.id ?? "friends";

export const audienceOf = (item) =>
  known.find(({ id }) => id === item.audience) ?? { id: item.audience, label: "Circle", icon: "circle" };
