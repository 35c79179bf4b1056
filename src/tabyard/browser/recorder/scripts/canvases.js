// Sends a picture of each canvas when it has changed, in rrweb's own form.
// WebGL forgets a frame once it is shown. A capture stream keeps it, and changes nothing about the context.
const CANVAS_MUTATION = 9;
const MAX_CANVASES = 32;
const MAX_PICTURE_PIXELS = 1_500_000;
const PICTURE_MS = 500;
const CALM_MS = 1500;
const LONG_ANIMATION_FRAMES = 90;
const PICTURE_LENGTH_PER_MS = 40;
const canvases = new Map();
const canvasesInDocument = document.getElementsByTagName("canvas");
let pictureTimer;
let [picturing, nextPictureAt, picturesWanted] = [Promise.resolve(), 0, true];

function watchCanvas(canvas) {
  if (canvases.has(canvas) || !(canvas instanceof HTMLCanvasElement) || !picturesWanted) return;
  if (canvases.size >= MAX_CANVASES) forgetCanvases((each) => !each.isConnected);
  if (canvases.size >= MAX_CANVASES) return;
  const watched = { track: null, frame: null, changed: true, picture: null, sent: null };
  canvases.set(canvas, watched);
  followFrames(canvas, watched).catch(() => {}); // One that holds another origin's image cannot be read.
  picturesSoon();
}

// Every frame is followed, since any may be the last. That slows WebGL, so a long animation is only sampled.
async function followFrames(canvas, watched, rate) {
  const [track] = canvas.captureStream(rate).getTracks();
  watched.track?.stop();
  watched.track = track;
  const follow = (newRate) => canvases.get(canvas) === watched && followFrames(canvas, watched, newRate).catch(() => {});
  let inARow = 0;
  function calmed() {
    inARow = 0;
    if (rate) follow();
  }
  let calm = setTimeout(calmed, CALM_MS);
  for await (const frame of new MediaStreamTrackProcessor({ track }).readable) {
    watched.frame?.close();
    Object.assign(watched, { frame, changed: true });
    picturesSoon();
    clearTimeout(calm);
    calm = setTimeout(calmed, rate ? CALM_MS : PICTURE_MS);
    if (!rate && ++inARow === LONG_ANIMATION_FRAMES && !isFlat(canvas)) follow(1000 / PICTURE_MS);
  }
  clearTimeout(calm);
}

// Only for a canvas that has drawn, or this would choose its context.
function isFlat(canvas) {
  try {
    return canvas.getContext("2d") !== null;
  } catch {
    return false; // A worker draws it.
  }
}

function forgetCanvases(which) {
  for (const [canvas, { track, frame }] of canvases) {
    if (!which(canvas)) continue;
    track?.stop();
    frame?.close();
    canvases.delete(canvas);
  }
}

function stopPictures() {
  picturesWanted = false;
  forgetCanvases(() => true);
}

// rrweb has just written some canvases out, blank. They may be in shadow roots.
function canvasesWritten(line) {
  for (const id of record.mirror.getIds()) watchCanvas(record.mirror.getNode(id));
  for (const [canvas, watched] of canvases) {
    if (new RegExp(`"id":${record.mirror.getId(canvas)}\\b`).test(line)) watched.sent = null;
  }
  picturesSoon();
}

function picturesSoon() {
  if (stop) pictureTimer ??= setTimeout(sendPictures, nextPictureAt - performance.now());
}

function sendPictures() {
  clearTimeout(pictureTimer);
  return (picturing = picturing.then(async () => {
    const began = performance.now();
    forgetCanvases((canvas) => !canvas.isConnected);
    let length = 0;
    for (const [canvas, watched] of [...canvases]) length += await sendPicture(canvas, watched).catch(() => 0);
    const spent = performance.now() - began;
    nextPictureAt = began + Math.max(PICTURE_MS, 4 * spent, length / PICTURE_LENGTH_PER_MS);
    pictureTimer = null;
    if ([...canvases.values()].some(({ changed }) => changed)) picturesSoon();
  }));
}

async function sendPicture(canvas, watched) {
  if (!stop) return 0;
  if (watched.changed) {
    watched.changed = false;
    watched.picture = await takePicture(canvas, watched.frame);
  }
  const { picture, sent } = watched;
  const id = record.mirror.getId(canvas);
  if (!stop || !picture || id <= 0 || picture.base64 === sent?.base64) return 0;
  watched.sent = picture;
  const { base64, scale, width, height } = picture;
  const blob = { rr_type: "Blob", type: "image/webp", data: [{ rr_type: "ArrayBuffer", base64 }] };
  const commands = [
    { property: "clearRect", args: [0, 0, width, height] },
    { property: "drawImage", args: [{ rr_type: "ImageBitmap", args: [blob] }, 0, 0, width, height] },
  ];
  flush();
  report("picture", JSON.stringify({ type: INCREMENTAL, data: { source: CANVAS_MUTATION, id, type: 0, scale, commands } }));
  return base64.length;
}

async function takePicture(canvas, frame) {
  const { width, height } = canvas;
  if (!width || !height || canvas.closest(".rr-block, .rr-mask")) return null;
  const shrink = Math.min(1, Math.sqrt(MAX_PICTURE_PIXELS / (width * height)));
  const copy = new OffscreenCanvas(Math.ceil(width * shrink), Math.ceil(height * shrink));
  copy.getContext("2d").drawImage(frame ?? canvas, 0, 0, copy.width, copy.height);
  const blob = await copy.convertToBlob({ type: "image/webp", quality: 0.8 });
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  await new Promise((done) => (reader.onloadend = done));
  return { base64: reader.result.split(",")[1], scale: copy.width / width, width, height };
}

// A canvas has to be watched before its first frame is shown.
new MutationObserver(() => [...canvasesInDocument].forEach(watchCanvas)).observe(document, { childList: true, subtree: true });
