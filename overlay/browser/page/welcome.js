// The first screens of an empty home. A browser can erase a home, and keeps one for each address, so whoever comes
// here may be a member already.
import { forThePage } from "../../web/static/kit/advice.js";
import { button, field, form, note, toggle } from "../../web/static/kit/controls.js";
import { h } from "../../web/static/kit/dom.js";
import { progress } from "./installing.js";
import { copyLink, showScreen } from "./screens.js";

const PLAIN = { autocapitalize: "none", autocorrect: "off", spellcheck: "false", class: "code", rows: 3, required: true };

const AGAIN = "link again";

const invited = () => (/p2pcf1(:|%3A)/i.test(location.hash) ? location.href : "");
const choices = (...buttons) => h("div", { class: "choices" }, buttons);

function unsentSwitch() {
  const element = toggle("Send what is waiting", false, () => {}, "Only if nobody else has used this device.");
  element.control.name = "mine"; // so that its form sends it
  return element;
}

/**
 * Safari erases a site's storage after a week away, unless it is installed. And the installed app starts empty.
 * Resolves if the visitor stays in the browser all the same.
 */
export function leadToInstall() {
  const steps = [
    invited() && "Copy this link, with the button below.",
    "Tap Share, and then Add to Home Screen.",
    `Open Overlay from your home screen${invited() ? ", and paste the link there" : ""}.`,
  ];
  const why = h("p", {}, "In the browser, your account would be erased after a week away, and could not move into the app by itself.");
  return new Promise((resolve) => {
    const actions = choices(invited() && copyLink(), button("Go on in the browser", resolve, { kind: "quiet" }));
    showScreen("First, add Overlay to your home screen", why, h("ol", {}, steps.map((text) => text && h("li", {}, text))), actions);
  });
}

/** For a device that was revoked. A home can be linked only while its peer is not running. */
export const linkAgain = () => (sessionStorage.setItem(AGAIN, "yes"), location.reload());

export function wantsToLinkAgain() {
  const wanted = sessionStorage.getItem(AGAIN);
  sessionStorage.removeItem(AGAIN);
  return Boolean(wanted);
}

/** Resolves once `open(how)` has made a home, or `again` has brought one back. */
export function welcome(open, again) {
  const { promise, resolve } = Promise.withResolvers();
  const status = h("p", { class: "muted", role: "status" });

  async function make(how, doing) {
    navigator.storage?.persist?.(); // a browser is likeliest to agree, or to ask, just after a press
    status.textContent = doing;
    try {
      await open(how);
    } catch (error) {
      throw error.expected ? Object.assign(error, { message: forThePage(error.message) }) : error;
    } finally {
      status.textContent = "";
    }
    history.replaceState(null, "", how.name && how.invite ? `#/accept/${encodeURIComponent(how.invite)}` : "#/");
    resolve();
  }

  const step = (title, text, submit, onsubmit, ...fields) =>
    showScreen(title, h("p", {}, text), form({ submit, onsubmit, aside: button("Back", ask) }, fields, again && unsentSwitch()), status, progress);

  const link = () =>
    step(
      "Link this device",
      "On a device where you are a member, open Settings and choose to add a device. It shows a code.",
      "Link",
      ({ link, mine }) => make({ link, mine }, "Linking. Keep your other device open…"),
      field("Code", h("textarea", { ...PLAIN, name: "link" }, invited())),
    );

  const recover = () =>
    step(
      "Come back with your words",
      "They bring back your name, friends, circles and posts.",
      "Recover",
      ({ words, invite = invited(), mine }) => make({ words, invite, mine }, "Looking for your account…"),
      field("Recovery words", h("textarea", { ...PLAIN, name: "words", autocomplete: "off" })),
      !invited() && field("A link from your club", { name: "invite" }, "Only if its server is not at this site’s address. Any invite will do."),
    );

  const join = ({ name, invite = invited() }) => make({ name, invite }, "Making your account…");

  function ask() {
    const ways = choices(button("Link to my other device", link), button("Use my recovery words", recover));
    if (again) return showScreen("Come back on this device", h("p", {}, "It keeps what it holds."), ways, choices(button("Not now", () => location.reload(), { kind: "quiet" })));
    const already = h("section", {}, h("h2", {}, "Already a member?"), h("p", { class: "muted" }, "Then do not join again, or you would be there twice."), ways);
    const fields = [
      field("Your name", { name: "name", required: true, maxlength: 80, autocomplete: "name" }),
      !invited() && field("Invite link", { name: "invite" }, "Paste it here, if you have one."),
    ];
    const fresh = h("section", {}, h("h2", {}, "New here?"), form({ submit: "Join", onsubmit: join }, fields));
    const kept = note("lock", "Your account is kept in this browser alone, so do not join in a private window.");
    showScreen(invited() ? "You are invited" : "Welcome to Overlay", already, fresh, status, progress, kept);
  }

  ask();
  return promise;
}
