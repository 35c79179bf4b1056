// Puts what a document shows in the order in which a bounded snapshot should take it.

const LARGE_PAGE = 5000;
let surveyed = { ranked: [] };

// By its own words first. Failing that, by those of its record, so "invoice 42 delete" finds one button.
function matching(nodes, query, read) {
  const [phrase, terms] = [tidy(query).toLowerCase(), tidy(query).toLowerCase().split(" ")];
  const ownWords = (node) => {
    const value = node.isControl && FIELD_ROLES.has(node.role) && !isSecret(node.element) ? shownValueOf(node.element, node.role) : "";
    const marks = labelOf(node) ? "" : marksOf(node, "").join(" ").replace(/\b\w+=/g, "");
    if (tagOf(node.element) === "select") node.wanted = shownOptionsOf(node.element).filter(({ label }) => terms.every((term) => read(label).toLowerCase().includes(term)));
    return `${node.shownAs ?? node.role} ${[labelOf(node), value, marks, node.wanted?.[0]?.label].map((text) => read(`${text ?? ""}`)).join(" ")}`.toLowerCase();
  };
  const hasTerms = (text) => terms.every((term) => text.includes(term));
  const closeness = (node) => (read(labelOf(node)).toLowerCase() === phrase ? 0 : read(labelOf(node)).toLowerCase().includes(phrase) ? 1 : 2);
  const found = nodes.filter((node) => hasTerms(ownWords(node))).sort((a, b) => closeness(a) - closeness(b));
  if (found.length && nodes.length > 2000) return found;
  const records = nodes
    .filter((node) => node.isControl && !(found.length && node.role === "link"))
    .map((node) => ({ node, ...recordOf(node.element) }))
    .filter(({ container, isRow }) => container && (isRow || !found.length));
  const by = (part) => records.filter((record) => hasTerms(`${ownWords(record.node)} ${record[part].map(read).join(" ").toLowerCase()}`)).map(({ node }) => node);
  const inOwnRow = new Set([...found, ...by("own")]);
  return inOwnRow.size ? [...inOwnRow] : by("pieces");
}

// Given `masks`, a text counts only as the server has masked it. One that the server has yet to see goes into `unmasked`.
function readerOf(masks, unmasked) {
  if (!masks) return (text) => text;
  const known = new Map(masks);
  return (text) => known.get(text.toWellFormed()) ?? (unmasked.add(text), "");
}

// A control with nothing inside it stands for the row or section that it is in.
function regionAround(element) {
  if (!CONTROL_ROLES.has(roleOf(element)) || Element.prototype.querySelector.call(element, WIDGET)) return element;
  const isRegion = (above) => LANDMARK_ROLES.has(roleOf(above)) || matches(above, `${ROW}, section, body`);
  return [...upFrom(parentOf(element))].find(isRegion) ?? element;
}

const comesFirst = (node) => node.inView || (node.layer > 0 && !node.above && node.role !== "option");
const isFrame = (node) => node.role === "iframe";

function rank(nodes) {
  const rest = nodes.filter((node) => !comesFirst(node));
  return [...nodes.filter(comesFirst), ...rest.filter((node) => !node.above), ...rest.filter((node) => node.above)];
}

// Answers how many nodes there are, with the lines of the first `wanted` and the frames that hold more.
// A narrowed snapshot must not hide that a dialog has taken over.
function dialogBeside(nodes) {
  const element = [...upFrom(focused())].find((above) => /^(alert)?dialog$/.test(roleOf(above)));
  if (!element || nodes.some((node) => holds(element, node.element))) return [];
  const label = nameOf(element, "dialog") || cut(tidy(textIn(element, { limit: 100 })), 60);
  return [{ element, role: roleOf(element), label, note: "has the focus, and is not listed here", order: 3 * LAYER }];
}

function survey({ interactiveOnly, query, wanted, masks }, screen, withinId) {
  const modal = [...document.querySelectorAll("dialog:modal")].find((dialog) => holds(dialog, focused()));
  const root = withinId ? regionAround(elementOf(withinId)) : (modal ?? document.documentElement);
  const inDetail = Boolean(!interactiveOnly || query || withinId);
  const skim = { after: !inDetail && document.all.length > LARGE_PAGE ? wanted + 50 : Infinity, count: 0 };
  const walkRoot = (skim) => (root ? walk(root, overlap(screen ?? viewport(), viewport()), !interactiveOnly, inDetail, skim) : []);
  const nodes = walkRoot(skim);
  const [frames, others] = [nodes.filter(isFrame), nodes.filter((node) => !isFrame(node))];
  const unmasked = new Set();
  const ranked = query ? matching(others, query, readerOf(masks, unmasked)) : rank(others);
  const dialog = query || withinId ? dialogBeside(ranked) : [];
  ranked.unshift(...dialog);
  const valueLimit = query || withinId ? 5000 : interactiveOnly ? 200 : MAX_TEXT;
  const first = query ? ranked.length : dialog.length + others.filter(comesFirst).length;
  surveyed = { ranked, valueLimit, settled: Math.max(first, wanted), walkAgain: skim.isUsed && walkRoot };
  return {
    title: where().title,
    first,
    unmasked: [...unmasked],
    total: ranked.length + skim.count,
    paths: window === top ? describe(0, wanted) : [],
    frames: frames.map((node) => {
      const [box, { left, top, right, bottom }] = [rectOf(node.element), node.clip];
      const screen = { left: left - box.x, top: top - box.y, right: right - box.x, bottom: bottom - box.y };
      return { id: enter(node.element, "iframe").id, screen, path: pathsTo([node])[0] };
    }),
  };
}

const describe = (from, to) => pathsTo(surveyed.ranked.slice(from, to), surveyed.valueLimit);

// Walks what was skimmed, and answers the true total. What may have been shown keeps its place, for a cursor.
function finishSurvey() {
  const { ranked, settled, walkAgain } = surveyed;
  if (!walkAgain) return ranked.length;
  const keyOf = (node) => (node.role === "grip" ? node : node.element);
  const fresh = new Map(rank(walkAgain().filter((node) => !isFrame(node))).map((node) => [keyOf(node), node]));
  const kept = ranked.slice(0, settled).map((node) => fresh.get(keyOf(node)));
  const rest = new Set(fresh.values()).difference(new Set(kept));
  surveyed = { ...surveyed, ranked: [...kept, ...rest], walkAgain: null };
  return surveyed.ranked.length;
}
