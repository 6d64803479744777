// On a phone, the pages that have no tab of their own.
import { row, section } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { avatar, personName } from "../parts/avatar.js";

function render({ me, pages }) {
  const link = (lead, title, href, detail) => row({ lead, title, href, detail, actions: icon("next") });
  const others = pages.filter((page) => page.nav && !page.tab);
  return h(
    "div",
    { class: "links" },
    section(null, link(avatar(me.peer_id, me.name), personName(me.name), `#/person/${me.peer_id}`, "Your posts")),
    section(null, others.map((page) => link(icon(page.icon), page.title, `#/${page.path}`))),
  );
}

export default { path: "more", title: "More", icon: "menu", nav: true, tab: "phone", render };
