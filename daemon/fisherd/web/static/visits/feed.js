// The newest visits that pass some filters, as many as are wanted, kept up to date.

import { get, path, query } from "../shared/daemon.js";
import { follow, state } from "../shared/state.js";

const LARGEST_PAGE = 500;

// `show` gets `{ visits, next }`. Returns a function that asks for `step` more.
export function followVisits(filters, step, show, signal, fail) {
  let held = { visits: [] }, wanted = step;
  const page = (limit, cursor) => get(path("visits") + query({ ...filters, limit, cursor }));

  async function load() {
    const past = `${state.status.revisions.people} ${state.changes}`;
    let { visits, next } = await page(step);
    // While visits have only come and gone, the older ones need not be read again.
    const joint = next && past === held.past ? held.visits.findIndex(({ seq }) => seq === visits.at(-1).seq) : -1;
    if (joint >= 0) {
      const times = new Map(visits.map((visit) => [visit.visitor, visit.visitor_visits]));
      const older = held.visits.slice(joint + 1).map((visit) => ({ ...visit, visitor_visits: times.get(visit.visitor) ?? visit.visitor_visits }));
      [visits, next] = [[...visits, ...older], held.next];
    }
    while (next && visits.length < wanted) {
      const more = await page(Math.min(wanted - visits.length, LARGEST_PAGE), next);
      [visits, next] = [[...visits, ...more.visits], more.next];
    }
    // A visit's start moves back once its first moments are saved, so it can come on two pages.
    return { visits: [...new Map(visits.map((visit) => [visit.seq, visit])).values()], next, past };
  }

  const check = follow(() => [state.status.revisions.visits, wanted], load, (loaded) => show((held = loaded)), signal, fail);
  return () => {
    wanted = held.visits.length + step;
    check();
  };
}
