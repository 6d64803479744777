// The worker that runs the peer, as the page sees it.
import { problem } from "../../web/static/kit/api.js";
import { ask } from "./exchange.js";
import { reinstallIfEmptied, scriptUrl } from "./installing.js";
import { obstacle } from "./screens.js";

const REASONS = { InUseError: "inUse", QuotaExceededError: "full", SecurityError: "private", CompileError: "old", NotSupportedError: "old" };

/** `onEnd(error)` is called if the peer stops, or another tab takes over. */
export async function startPeer(onEnd) {
  let [worker, opening, ended] = [null, null, false];
  const home = Promise.withResolvers();

  // The home survives a kill at any moment, since a phone gives no warning either.
  function end(error) {
    if (ended) return;
    ended = true;
    worker?.terminate();
    onEnd(error);
  }

  await new Promise((granted) => {
    const hold = () => (granted(), new Promise(() => {}));
    navigator.locks.request("home", { steal: true }, hold).catch(() => end(obstacle("takenOver")));
  });
  worker = new Worker(scriptUrl("worker.js"), { type: "module" });
  worker.onerror = async () => (await reinstallIfEmptied()) || end(obstacle("stopped"));
  worker.onmessage = ({ data }) => {
    if ("hasHome" in data) home.resolve(data.hasHome);
    if (data.opened) opening.resolve(data);
    if (data.refused) opening.reject(problem(data.refused));
    if (data.failed) end(obstacle(REASONS[data.failed] ?? "stopped", !REASONS[data.failed] && `The fault: ${data.failed}.`));
  };

  // The page asks for /api as it would of a desktop peer. So do players and downloads, through the service worker.
  const fromSite = fetch;
  self.fetch = (url, options) => (String(url).startsWith("/api/") ? ask(worker, url, options) : fromSite(url, options));
  navigator.serviceWorker.addEventListener("message", ({ data }) => {
    if (data.request) ended ? data.port.postMessage({ failed: true }) : worker.postMessage(data, [data.port]);
  });
  navigator.serviceWorker.startMessages();

  function tellOfSleep() {
    worker.postMessage({ awake: !document.hidden });
  }

  return {
    hasHome: await home.promise,
    /** `how` is empty, or makes a new home: `{name}`, `{link, mine}` or `{words, invite, mine}`. */
    async open(how) {
      opening = Promise.withResolvers();
      worker.postMessage({ open: { ...how, site: new URL(".", location).href } });
      await opening.promise;
      document.addEventListener("visibilitychange", tellOfSleep);
      addEventListener("online", () => worker.postMessage({ awake: true }));
    },
  };
}
