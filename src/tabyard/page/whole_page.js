// Shows all of a page for a picture, and puts it back.

const { everyRoot, parentOf, rectOf } = probe;
const MIN_SHARE = 0.3;

// The pane in which a page scrolls, when the document itself does not.
function mainPane() {
  const scroller = document.scrollingElement ?? document.documentElement;
  if (scroller.scrollHeight > 1.2 * innerHeight && getComputedStyle(scroller).overflowY !== "hidden") return null;
  const hiddenPart = (element) => {
    const inner = element.contentDocument?.scrollingElement;
    if (inner) return inner.scrollHeight - inner.clientHeight;
    return /auto|scroll/.test(getComputedStyle(element).overflowY) ? element.scrollHeight - element.clientHeight : 0;
  };
  const area = (element) => element.clientWidth * Math.min(element.clientHeight, innerHeight);
  const panes = [...everyRoot()]
    .flatMap((root) => [...root.querySelectorAll("body, body *, :host *")])
    .filter((element) => element !== scroller && area(element) > MIN_SHARE * innerWidth * innerHeight && hiddenPart(element) > 1);
  const pane = panes.sort((one, other) => area(other) - area(one))[0];
  return pane ? { pane, hiddenPart: () => hiddenPart(pane) } : null;
}

const nextFrame = () => new Promise((resolve) => (requestAnimationFrame(() => requestAnimationFrame(resolve)), setTimeout(resolve, 100)));
const scrollTo = (scroller, top) => scroller.scrollTo({ top, behavior: "instant" });

const steps = {
  begin() {
    const found = mainPane();
    const scroller = found ? (found.pane.contentDocument?.scrollingElement ?? found.pane) : (document.scrollingElement ?? document.documentElement);
    globalThis.wholePage = { ...found, scroller, top: scroller.scrollTop, seen: 0, stretched: [] };
  },

  // Scrolls on through what has not been in view, for at most `ms`. Answers whether there was any.
  async visit(limit, ms) {
    const { scroller, seen } = wholePage;
    const [step, deadline] = [Math.max(Math.min(scroller.clientHeight, innerHeight), 200), performance.now() + ms];
    if (scroller.scrollHeight <= scroller.clientHeight + 1) return false;
    while (wholePage.seen < Math.min(scroller.scrollHeight, limit) && performance.now() < deadline) {
      scrollTo(scroller, wholePage.seen);
      await nextFrame();
      wholePage.seen = Math.min(wholePage.seen + step, scroller.scrollHeight);
    }
    return wholePage.seen > seen;
  },

  // An animation changes the style without a change to the document, and leaves nothing when it is cancelled.
  async stretch(limit) {
    const { pane, hiddenPart, scroller, stretched } = wholePage;
    scrollTo(scroller, 0);
    const extra = pane ? Math.min(hiddenPart(), limit) : 0;
    const around = [];
    for (let element = pane; element; element = parentOf(element)) around.push([element, parseFloat(getComputedStyle(element).height)]);
    for (const [element, height] of around.filter(([, height]) => height >= 0)) {
      const minHeight = `${height + extra}px`;
      stretched.push(element.animate({ minHeight: [minHeight, minHeight] }, { fill: "forwards" }));
    }
    await nextFrame();
    return { bottom: pane ? Math.max(innerHeight + extra, rectOf(pane).bottom + scrollY) : 0, isWhole: !pane || hiddenPart() <= 1 };
  },

  end() {
    wholePage.stretched.forEach((animation) => animation.cancel());
    scrollTo(wholePage.scroller, wholePage.top);
    delete globalThis.wholePage;
  },
};

const main = ([step, ...given]) => steps[step](...given);
