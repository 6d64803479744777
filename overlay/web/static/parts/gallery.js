// A post's pictures, each fetched when it nears the window. In a ranked list that would show a server the order,
// which depends on likes. So there a picture waits for a click, unless the peer has already prefetched it.
import { pictureUrl } from "../kit/api.js";
import { fill, h, whenVisible } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { dialog } from "../kit/overlays.js";

/** A strip, such as a long screenshot or a panorama, is read a part at a time. */
const strip = ({ width, height }) => (height > 2 * width ? "tall" : width > 2 * height ? "broad" : "");

function tile(base, picture, ranked) {
  const path = `${base}/pictures/${encodeURIComponent(picture.id)}`;
  const alt = picture.alt || "A picture with no description";
  const onclick = () => (element.querySelector("img") ? enlarge() : load());
  const element = h("button", { type: "button", class: `picture ${strip(picture)}`, onclick }, h("span", { class: "unseen" }, alt));

  function fail(message) {
    fill(element, h("span", { class: "missing" }, icon("offline"), message, h("b", {}, "Try again")));
  }

  async function load(held) {
    try {
      const src = await pictureUrl(held ? `${path}?held=true` : path);
      if (!src) return fill(element, h("span", { class: "missing" }, icon("image"), picture.alt, h("b", {}, "Show picture")));
      const onerror = () => fail("This picture is damaged.");
      const image = h("img", { src, alt, onerror });
      fill(element, image, picture.alt && h("span", { class: "alt", "aria-hidden": true }, "ALT"));
    } catch (error) {
      fail(error.message);
    }
  }

  async function enlarge() {
    const image = h("img", { src: await pictureUrl(path, { play: true }), alt });
    const scroller = { class: `strip ${strip(picture)}`, tabindex: 0, role: "group", "aria-label": "The picture, which scrolls" };
    const shown = strip(picture) ? h("div", scroller, image) : image;
    dialog("Picture", shown, picture.alt && h("p", { class: "prose", dir: "auto" }, picture.alt)).classList.add("wide");
  }

  whenVisible(element, () => load(ranked), { rootMargin: "600px" });
  return element;
}

/** `collection` is where the API has the item: "posts" or "messages". */
export function gallery(item, ranked, collection = "posts") {
  const [first, second] = item.pictures;
  if (!first) return null;
  const element = h("div", { class: `gallery of-${item.pictures.length}` }, item.pictures.map((each) => tile(`/${collection}/${item.id}`, each, ranked)));
  // The space is set aside now, so that nothing moves when a picture arrives.
  element.style.aspectRatio = second ? 16 / 9 : Math.min(Math.max(first.width / first.height || 1, 0.9), 2.5);
  return element;
}
