// Visits: who came, day by day.

import { isDown } from "../live/source.js";
import { keepingInvitation } from "../settings/pictures.js";
import { exchange, get, path, query } from "../shared/daemon.js";
import { fill, make, redraw, showList } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { notify, showWaiting } from "../shared/notice.js";
import { button, empty, heading, moreButton, note } from "../shared/parts.js";
import { follow, state, watch } from "../shared/state.js";
import { count, day } from "../shared/words.js";
import { followVisits } from "./feed.js";
import { filterBar, filters, resetFilters } from "./filters.js";
import { questionsBanner } from "./questions.js";
import { visitRow } from "./row.js";
import { openVisit } from "./visit.js";

const AT_A_TIME = 50;

export function goToVisits(only) {
  resetFilters(only);
  if (location.hash === "#visits") dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = "visits";
}

async function exportVisits(wanted, name = "visits.csv") {
  showWaiting("Exporting…");
  try {
    const file = await exchange(path("visits", "export") + query(wanted), {}, (response) => response.blob());
    const link = make("a", { href: URL.createObjectURL(file), download: name });
    link.click();
    URL.revokeObjectURL(link.href);
    notify({ text: `These visits are exported as ${name}.` });
  } catch (error) {
    notify({ text: error.message, failed: true });
  }
}

function showDays(container, visits) {
  const days = [...Map.groupBy(visits, ({ first }) => day(first))];
  const build = ([title]) => make("section.day", { ariaLabel: title }, make("h2", {}, title), make(".list"));
  showList(container, days, build, ([title]) => title, () => null).forEach((element, i) =>
    showList(element.lastChild, days[i][1], (visit) => visitRow(visit, () => openVisit(visit)), ({ seq }) => seq));
}

// Visits that come later wait behind a button, so that no line moves under a finger.
function visitList(wanted, onvisits, signal) {
  const [total, days, nothing] = [make("p.quiet.grow", { role: "status" }), make(".stack.close"), make("", {}, make("p.quiet.waiting", {}, "Loading…"))];
  const newer = button("", () => ((newest = 0), draw(), scrollTo(0, 0)), ".main.newer", { hidden: true });
  const more = moreButton(() => loadMore(), signal), isFiltered = Object.values(wanted).some(Boolean);
  const attendance = button("Save attendance", () => exportVisits({ ...wanted, daily: true }, "attendance.csv"), ".link", { hidden: true });
  let loaded, newest = 0;

  function draw() {
    const { visits, next } = loaded, isOld = ({ seq }) => seq <= newest;
    if (!visits.some(isOld)) newest = Math.max(0, ...visits.map(({ seq }) => seq));
    // A file can bring a visit from long ago, so only those above the first old one count as new.
    const shown = visits.slice(Math.max(0, visits.findIndex(isOld))), waiting = visits.length - shown.length;
    showDays(days, shown);
    Object.assign(newer, { hidden: !waiting, textContent: count(waiting, "new visit") });
    more.hidden = !next;
    attendance.hidden = !shown.length || !["", "known"].includes(wanted.verdict) || Boolean(wanted.visitor);
    redraw(nothing, shown.length > 0, () => !shown.length && (isFiltered
      ? empty("clock", "No such visits", "None fits all of these filters.", button("Show all visits", () => goToVisits()))
      : empty("clock", "No visits yet", "Each time a camera sees someone, they are listed here.")));
    onvisits(visits);
  }

  const loadMore = followVisits(wanted, AT_A_TIME, (now) => ((loaded = now), draw()), signal,
    (error) => redraw(nothing, error.message, () => note("bad", error.message)));
  follow(() => state.status.revisions.visits, () => get(path("visits", "days") + query(wanted)), (counts) => {
    const visits = counts.reduce((sum, each) => sum + each.visits, 0);
    redraw(total, visits, () => visits && count(visits, "visit"));
  }, signal);
  return [newer, make(".line", {}, total, attendance), days, nothing, more];
}

// A day with no visits must not pass for a quiet one.
function outages(signal) {
  const element = make("");
  watch(() => {
    const down = state.status.sources.filter(isDown).map(({ name }) => name);
    const text = `Visits are being missed: ${down.join(", ")} ${down.length > 1 ? "are" : "is"} down.`;
    redraw(element, down, () => down.length && note("bad.short", text, make("a.button.link", { href: "#live" }, "Why?")));
  }, signal);
  return element;
}

export function showVisits(signal) {
  const list = make(".stack.close.visits");
  let listing, wanted, listed = [];

  function relist() {
    listing?.abort();
    [listing, wanted] = [new AbortController(), filters()];
    fill(list, visitList(wanted, (visits) => (listed = visits), AbortSignal.any([signal, listing.signal])));
  }

  relist();
  return [heading("Visits", button([icon("export"), "Export"], () => exportVisits(wanted))),
    outages(signal), keepingInvitation(signal), questionsBanner(signal), filterBar(relist, () => listed, signal), list];
}
