// Every page, in the order of the menu. `tab: "both"` also gives one a tab on a phone.
import accept from "./accept.js";
import circles from "./circles.js";
import devices from "./devices.js";
import discover from "./discover.js";
import home from "./home.js";
import more from "./more.js";
import notifications from "./notifications.js";
import people from "./people.js";
import person from "./person.js";
import pools from "./pools.js";
import privacy from "./privacy.js";
import settings from "./settings.js";
import thread from "./thread.js";
import upkeep from "./upkeep.js";

export const pages = [
  home,
  discover,
  notifications,
  people,
  circles,
  pools,
  privacy,
  settings,
  more,
  thread,
  person,
  accept,
  devices,
  upkeep,
];
