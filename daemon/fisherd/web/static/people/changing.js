// Renaming, merging and forgetting a person, and deleting a photo.

import { path, query, send } from "../shared/daemon.js";
import { make } from "../shared/dom.js";
import { change, notify } from "../shared/notice.js";
import { figure } from "../shared/parts.js";
import { askText, closeSheets, confirm } from "../shared/sheets.js";
import { count } from "../shared/words.js";
import { photoAddress, pickPerson } from "./picker.js";

// If the new name is someone's, the daemon says so, and whether their face is another.
function renameOrMerge(name, newName, canUndo = true) {
  const rename = (merge) => send("PATCH", path("people", name), { name: newName, merge });
  return change(`Renaming ${name}…`, async () => {
    const renamed = await rename(false).catch(async (error) => {
      if (error.code !== "name_taken") throw error;
      const warning = `All of ${name}'s photos and visits become theirs. This cannot be undone.`;
      return await confirm(`Merge ${name} into ${newName}?`, [error.message, warning], "Merge") && rename(true);
    });
    if (!renamed) return null;
    closeSheets();
    if (renamed.outcome === "merged") return `Merged into ${renamed.name}.`;
    return { text: `Renamed to ${renamed.name}.`, undo: canUndo && (() => renameOrMerge(renamed.name, name, false)) };
  });
}

export async function rename(name) {
  const typed = await askText(`Rename ${name}`, "New name", "Rename", name);
  if (typed && typed !== name) renameOrMerge(name, typed);
}

export async function merge(name, into) {
  into ??= await pickPerson(`Who is ${name} the same as?`, { except: name, mayBeNew: false });
  if (into) renameOrMerge(name, into);
}

export async function forget(name) {
  const erased = make("ul", {}, [
    "their photos, wherever they are filed",
    "their name, from every visit",
    "the pictures of visits that show them, also beside someone else",
  ].map((line) => make("li", {}, line)));
  if (!await confirm(`Forget ${name}?`, ["This erases, and cannot be undone:", erased], "Forget")) return;
  closeSheets();
  change("Erasing…", async () => {
    const { photos, pictures, unknown_pictures: unknown, misfiled, lookalikes } = await send("DELETE", path("people", name));
    const ofVisits = pictures ? `, and the pictures of ${count(pictures, "visit")}` : "";
    return {
      text: `Forgotten: ${count(photos, "photo")} erased${ofVisits}. The name is out of the history.`,
      details: [
        ...unknown ? [`${count(unknown, "other picture")} went too, since not everyone there could be told apart from them.`] : [],
        ...misfiled.map((photo) => `${photo} showed them, and is erased too.`),
        ...lookalikes.map((photo) => `${photo} looks like them, and stays. Delete it if it is theirs.`),
      ],
    };
  });
}

export async function forgetUnlisted() {
  const name = await askText("Forget someone who is not listed", "Their name in the history", "Continue");
  if (/^\.|[/\\]/.test(name)) notify({ text: `Nobody can be called ${name}.`, failed: true }); // nor can it be part of a URL
  else if (name) forget(name);
}

export async function deletePhoto(name, photo) {
  if (!await confirm("Delete this photo?", make(".compare", {}, figure(photoAddress(photo), photo)), "Delete")) return;
  const undo = () => change("Putting it back…", async () => {
    await send("POST", path("photo", "restore"), { path: photo });
    return `The photo is back with ${name}.`;
  });
  change(`Deleting ${photo}…`, async () => {
    await send("DELETE", path("photo") + query({ path: photo }));
    return { text: `One of ${name}'s photos is deleted.`, undo };
  });
}
