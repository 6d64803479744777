// The commands and the page get the same messages from the peer. Here they lose what only a terminal can act on.

/** What the page has in place of a command or an option. */
const ON_THE_PAGE = [
  [/[Ll]eave out --encrypted/, (found) => `${found[0] === "L" ? "Turn" : "turn"} off “Ask by encrypted query”`],
  [/without --encrypted/, "without it"],
  [/Run 'discover on' again/, "Turn Discover off and on again under Settings"],
  [/with 'discover on'/, "under Settings"],
  [/Run 'overlay-peer doctor'/, "Run the health check under Settings, Connection"],
  [/Run 'overlay-peer backup FILE'/, "Make a backup under Settings"],
  [/add --keep-unsent\. Otherwise choose a new home/, "turn on “Send what is waiting”. Otherwise clear this site’s data, and start again"],
  [/Upgrade overlay-peer/, "Upgrade Overlay"],
  [/ into a new --home| and --bootstrap| in --announce/, ""],
  [/no mailbox/, "no server to keep your mail"],
  [/(\b[Tt]his|\b[Yy]our|\b[Tt]heir|['’]s) peer\b(?! id)/g, "$1 device"],
];
const COMMAND = /(^|[\s'"(])--[a-z]|overlay-(peer|recsys)|'(pool|discover|device|circle|chmod) [\w -]+'/;

export function forThePage(message) {
  const reworded = ON_THE_PAGE.reduce((text, [found, instead]) => text.replace(found, instead), message);
  const sentences = reworded.split(/(?<=\.) (?=[A-Z])/).map((sentence) => {
    const [first, ...alternatives] = sentence.split(", or ");
    const kept = [first, ...alternatives].filter((each) => !COMMAND.test(each));
    if (kept.length > alternatives.length) return sentence;
    return kept[0] === first ? kept.join(", or ").replace(/\.?$/, ".") : "";
  });
  return sentences.filter(Boolean).join(" ");
}
