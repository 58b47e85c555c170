// Conversion of the editor's regions to the values of [[aois]] and [aoi_rules] groups.

import { convertToList } from "./controls.js";
import { isEqual } from "./dom.js";

const isSameName = (first, second) => first.toLowerCase() === second.toLowerCase();

/** Convert a region to its own coordinates. Keys of `original` that the editor does not show are kept. */
function serializeRegion(region, original = {}) {
  const { scale = [1, 1], offset = [0, 0] } = region;
  const outlines = region.outlines.map((outline) =>
    outline.map((point) =>
      point.map((value, axis) => Number(((value - offset[axis]) / scale[axis]).toFixed(4))),
    ),
  );
  const hasKeyframes = region.times_ms.length > 0;
  const values = {
    ...original,
    aoi: region.aoi,
    stimulus: region.stimulus === "*" && !original.stimulus ? null : region.stimulus,
    shape: region.shape === "rectangle" ? original.shape : region.shape,
    points: hasKeyframes ? null : outlines[0],
    keyframes: hasKeyframes
      ? region.times_ms.map((timeMs, index) => ({ time_ms: timeMs, points: outlines[index] }))
      : null,
    start_ms: region.start_ms,
    end_ms: region.end_ms,
  };
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));
}

/** Return `[[aois]]` with the display's regions replaced by `regions`. All others stay as they are. */
export function serializeSources(display, regions) {
  const createLookup = (items) =>
    new Map(items.map((item) => [`${item.source_index} ${item.region_index}`, item]));
  const [loadedRegions, editedRegions] = [display.regions, regions].map(createLookup);
  const sources = structuredClone(display.values.aois ?? []);
  sources.forEach((source, sourceIndex) => {
    source.regions &&= source.regions.flatMap((original, regionIndex) => {
      const [loaded, edited] = [loadedRegions, editedRegions].map((lookup) =>
        lookup.get(`${sourceIndex} ${regionIndex}`),
      );
      if (!loaded || isEqual(loaded, edited)) return [original];
      return edited ? [serializeRegion(edited, original)] : [];
    });
  });
  const newRegions = regions
    .filter((region) => region.source_index == null)
    .map((region) => serializeRegion(region));
  const screenSource = sources.findLast((source) => source.regions && source.pixels !== "stimulus");
  if (screenSource) screenSource.regions.push(...newRegions);
  else sources.push({ regions: newRegions });
  const usedSources = sources.filter((source) => source.file || source.regions?.length);
  return usedSources.length ? usedSources : null;
}

/** Return the group that lists `aoi` by its exact name, or undefined. */
export function findListingGroup(groups, aoi) {
  return Object.keys(groups ?? {}).find((group) =>
    convertToList(groups[group]).some((member) => isSameName(member, aoi)),
  );
}

/** `changes` maps an AOI's name to its new group, or to null for none. */
export function serializeGroups(originalGroups, changes) {
  const groups = new Map(Object.entries(originalGroups ?? {}));
  for (const [aoi, newGroup] of changes) {
    const oldGroup = findListingGroup(Object.fromEntries(groups), aoi);
    if (oldGroup === newGroup) continue;
    if (oldGroup)
      groups.set(
        oldGroup,
        convertToList(groups.get(oldGroup)).filter((member) => !isSameName(member, aoi)),
      );
    if (newGroup) groups.set(newGroup, [...convertToList(groups.get(newGroup)), aoi]);
  }
  const entries = [...groups].filter(([, members]) => members.length);
  return entries.length ? Object.fromEntries(entries) : null;
}
