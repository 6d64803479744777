// Who a post is for. A page module adds choices through its `audiences` hook.

const BUILT_IN = [
  { id: "friends", label: "Friends", icon: "people", seenBy: "Only your friends will see this.", canPin: true },
  { id: "public", label: "Public", icon: "globe", seenBy: "Anyone can read and share this.", fields: { public: true } },
];
let known = BUILT_IN;

export async function loadAudiences(pages) {
  const added = await Promise.all(pages.map((page) => page.audiences?.() ?? []));
  const byId = new Map(BUILT_IN.map((audience) => [audience.id, audience]));
  for (const audience of added.flat()) byId.set(audience.id, { icon: "circle", ...byId.get(audience.id), ...audience });
  known = [...byId.values()];
}

export const audiences = () => known;

export const usualAudience = () => known.find(({ usual }) => usual)?.id ?? "friends";

export const audienceOf = (item) =>
  known.find(({ id }) => id === item.audience) ?? { id: item.audience, label: "Circle", icon: "circle" };
