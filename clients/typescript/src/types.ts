// scripts/clients writes this file from the OpenAPI document.

export interface RulesBody {
  /** If it has any rule, everything else is closed. */
  allow?: Array<string>;
  deny?: Array<string>;
}

export interface ProxyBody {
  /** Like http://user:password@host:port, or host:port:user:password. */
  url: string;
  /** `web` is ports 80 and 443, and the others go direct. */
  ports?: "web" | "all";
}

export interface DimensionsBody {
  width: number;
  height: number;
}

export interface NewBrowser {
  /** Replaced whole. Null removes the rules. */
  egress?: RulesBody | null;
  /** How long it stays awake with no connection. Null is the server's default. */
  sleep_after_seconds?: number | null;
  /** How long a connection may carry nothing before it is closed. Null is the server's default. */
  connection_idle_seconds?: number | null;
  /** How long it is kept unused. Null keeps it for good. */
  delete_after_idle_seconds?: number | null;
  /** Replaced whole. */
  metadata?: Record<string, string>;
  /** Null removes it. */
  proxy?: ProxyBody | null;
  /** If the project has a browser of this name, that one is answered, with the options that it has. */
  name?: string | null;
  /** By default `headless`, or whatever the browser of this name is. */
  kind?: "headless" | "headful" | "shell" | null;
  region?: string | null;
  profile_id?: string | null;
  /** `shared` keeps the profile's cookies and localStorage in step among all the sessions that share it. */
  profile_mode?: "default" | "shared";
  /** Those that a `type` action's placeholders may name. A browser that exists gains them. */
  credential_ids?: Array<string>;
  dimensions?: DimensionsBody | null;
  locale?: string | null;
  timezone?: string | null;
  user_agent?: string | null;
  on_crash?: "end" | "recover";
  /** Keep a recording of the browser. By default, as the project has chosen. */
  record?: boolean | null;
  /** False keeps no timeline of the browser. */
  timeline?: boolean | null;
  /** Keep the bodies of requests and responses in the timeline too. */
  timeline_bodies?: boolean;
  /** Keep a video of what the browser shows. */
  video?: boolean;
  /** Needed in a project whose sessions run at a provider, where browsers cannot sleep. */
  provider?: "tabyard" | "kuiper" | null;
}

export interface BrowserChanges {
  /** Replaced whole. Null removes the rules. */
  egress?: RulesBody | null;
  /** How long it stays awake with no connection. Null is the server's default. */
  sleep_after_seconds?: number | null;
  /** How long a connection may carry nothing before it is closed. Null is the server's default. */
  connection_idle_seconds?: number | null;
  /** How long it is kept unused. Null keeps it for good. */
  delete_after_idle_seconds?: number | null;
  /** Replaced whole. */
  metadata?: Record<string, string>;
  /** Null removes it. */
  proxy?: ProxyBody | null;
}

export interface NewProfile {
  /** Exact http or https origins. By default, the site's own. */
  allowed_origins?: Array<string> | null;
  /** One of the project's credentials. In an edit, null unbinds it. */
  login_credential_id?: string | null;
  name: string;
  site: string;
}

export interface ProfileChanges {
  /** Exact http or https origins. By default, the site's own. */
  allowed_origins?: Array<string> | null;
  /** One of the project's credentials. In an edit, null unbinds it. */
  login_credential_id?: string | null;
  revision: number;
  name?: string | null;
  site?: string | null;
  needs_auth?: boolean | null;
}

export interface StoredEntry {
  name: string;
  value: string;
}

export interface StoredOrigin {
  origin: string;
  localStorage?: Array<StoredEntry>;
  /** A site profile leaves it out, with a warning. */
  indexedDB?: Array<any>;
  /** Accepted, and left out with a warning. */
  opfs?: Array<any>;
}

export interface StorageState {
  /** Each as Playwright, Puppeteer, Selenium or a cookie-editing extension writes it. */
  cookies?: Array<Record<string, any>>;
  origins?: Array<StoredOrigin>;
  /** Passkeys. Accepted, and left out with a warning. */
  credentials?: Array<any>;
}

export interface ProfileImport {
  revision: number;
  /** Playwright's storage state, a list of cookies, or the text of a login file such as a cookies.txt. */
  state: StorageState | Array<Record<string, any>> | string;
}

export interface LoginValue {
  username?: string;
  password: string;
  /** In base32, or an `otpauth://` address. */
  totpSecret?: string | null;
}

export interface NewCredential {
  /** An exact http or https origin. */
  origin: string;
  namespace?: string;
  projectId?: string | null;
  value: LoginValue;
  label?: string | null;
}

export interface LoginChanges {
  username?: string | null;
  password?: string | null;
  /** An empty one removes it. */
  totpSecret?: string | null;
}

export interface CredentialChanges {
  value?: LoginChanges;
  label?: string | null;
}

export interface NewRun {
  /** What to do, in plain words. */
  task: string;
  /** The identity to work as. If a browser holds the profile, the run works in that browser. */
  profile_id?: string | null;
  /** `shared` gives the run a browser of its own, which shares the profile with others. */
  profile_mode?: "default" | "shared";
  /** A session to work in. By default the run gets a browser of its own. */
  browser_id?: string | null;
  /** Logins that the agent may type without seeing them. */
  credential_ids?: Array<string> | null;
  /** An ended run, whose identity, browser, credentials and outcome this one takes over. */
  continue_from?: string | null;
  /** A JSON Schema that the result must fit. Without one, the result is text. */
  output_schema?: Record<string, any> | null;
  max_steps?: number | null;
  /** In seconds, not counting time spent waiting for a person. */
  timeout?: number | null;
  /** Keep a recording of the run's browser. By default, as the project has chosen. */
  record?: boolean | null;
  /** False keeps no timeline of the run's browser. */
  timeline?: boolean | null;
  /** Keep the bodies of requests and responses in the timeline too. */
  timeline_bodies?: boolean;
  /** Keep a video of what the browser shows. */
  video?: boolean;
  /** False lets the agent visit pages that robots.txt disallows. */
  respect_robots?: boolean;
}

export interface RunAgain {
  /** By default, as the earlier run had it. */
  max_steps?: number | null;
  /** In seconds. By default, as the earlier run had it. */
  timeout?: number | null;
}

export interface ProxyAnswer {
  url: string | null;
  username: string | null;
  ports: "web" | "all";
  managed: boolean;
}

export interface Rules {
  allow: Array<string>;
  deny: Array<string>;
}

export interface Usage {
  awake_seconds: number;
  proxy_bytes: number;
  egress_bytes: number;
}

export interface BrowserInfo {
  id: string;
  name: string | null;
  kind: "headless" | "headful" | "shell";
  region: string;
  state: "awake" | "asleep" | "hibernated" | "stopped" | "failed";
  /** Null without the `url` scope, and once the browser has ended. So is `live_url`. */
  cdp_url: string | null;
  live_url: string | null;
  /** The three idle settings are null for a session that /v1/sessions made. */
  sleep_after_seconds: number | null;
  connection_idle_seconds: number | null;
  delete_after_idle_seconds: number | null;
  metadata: Record<string, string>;
  proxy: ProxyAnswer | null;
  egress: Rules | null;
  profile_id: string | null;
  profile_mode: "default" | "shared";
  profile_sync: "pending" | "saved" | "failed" | null;
  credential_ids: Array<string>;
  record: boolean;
  timeline: boolean;
  timeline_bodies: boolean;
  video: boolean;
  usage: Usage;
  created_at: string;
  last_active_at: string;
  /** When it last went back to a checkpoint, after a crash. */
  recovered_at: string | null;
  /** What its last save left out, and what could not be stored. */
  warnings: Array<string>;
  end_reason: "user_requested" | "timeout" | "inactivity_timeout" | "hibernation_expired" | "budget_exceeded" | "browser_crashed" | "node_lost" | null;
}

export interface Dimensions {
  width: number;
  height: number;
}

export interface Profile {
  id: string;
  status: "UPLOADING" | "READY" | "FAILED";
  createdAt: string;
  updatedAt: string;
  projectId: string;
  sourceSessionId: string | null;
  dimensions: Dimensions | null;
  userAgent: string | null;
  extensionIds: null;
  credentialsConfig: null;
  useProxyConfig: null;
  fingerprint: null;
  kind: "browser" | "site";
  state: "draft" | "ready" | "busy" | "needs_auth" | "save_failed" | "cleanup_failed";
  revision: number;
  /** Why the last save failed. The state before it is kept. */
  error: string | null;
  saved_at: string | null;
  size_bytes: number;
  name: string | null;
  site: string | null;
  allowed_origins: Array<string> | null;
  needs_auth: boolean;
  login_credential_id: string | null;
  /** The session that holds a site profile. */
  browser_id: string | null;
  cookie_count: number | null;
  /** Origins that have localStorage saved. */
  origin_count: number | null;
  local_storage_count: number | null;
  /** What the last save left out. What an import left out is only in the import's own answer. */
  warnings: Array<string>;
  /** Origins outside a site profile's scope for which the browser that last saved it had state. */
  left_out_origins: Array<string>;
}

export interface ProfileSession {
  id: string;
  name: string | null;
  profile_mode: "default" | "shared";
}

export interface ProfileSessionList {
  sessions: Array<ProfileSession>;
}

export interface ProfileVersion {
  number: number;
  saved_at: string;
  /** The session that last changed this state. Null for an import, an upload or a restore. */
  source_session_id: string | null;
  size_bytes: number;
  cookie_count: number | null;
  local_storage_count: number | null;
}

export interface ProfileVersionList {
  versions: Array<ProfileVersion>;
}

export interface Credential {
  id: string;
  kind: "login";
  origin: string;
  namespace: string;
  label: string | null;
  hasTotp: boolean;
  createdAt: string;
  updatedAt: string;
}

export interface RunHandoff {
  reason: string;
  url: string | null;
  expires_at: string;
}

export interface RunUsage {
  input_tokens: number;
  output_tokens: number;
  requests: number;
}

export interface Run {
  id: string;
  status: "running" | "waiting" | "completed" | "failed" | "cancelled";
  /** Whether the task was done, by the agent's own word. Null until it says, and if it stops without. */
  task_done: boolean | null;
  task: string;
  browser_id: string;
  profile_id: string | null;
  credential_ids: Array<string>;
  continue_from: string | null;
  /** Text, or a value that fits `output_schema`. Null unless the run is completed. */
  result: any;
  end_reason: "finished" | "cancelled" | "gave_up" | "max_steps" | "timeout" | "handoff_expired" | "model_error" | "browser_ended" | "key_revoked" | "budget_exceeded" | "interrupted" | "internal_error" | null;
  error: string | null;
  warnings: Array<string>;
  /** What a waiting run needs of a person. Its `url` is null without the `url` scope. */
  handoff: RunHandoff | null;
  step_count: number;
  usage: RunUsage;
  /** What its tokens cost, at the server's prices. */
  token_cost: string;
  created_at: string;
  ended_at: string | null;
}

export interface RunStep {
  number: number;
  /** The tool that the model called, or `message` or `invalid_call`. */
  kind: string;
  summary: string;
  /** Whichever there are of `arguments`, `thought`, `url` and `error`. */
  detail: Record<string, any>;
  created_at: string;
}

export interface RunSteps {
  data: Array<RunStep>;
}

export interface VideoPeriod {
  startedAt: string;
  /** Where it is in the video. */
  startMs: number;
  durationMs: number;
}

export interface VideoDetails {
  /** The MP4. Whoever has this address can play it, if they begin within an hour. */
  url: string;
  /** The playlist, on the same terms. */
  hlsUrl: string;
  durationMs: number;
  width: number;
  height: number;
  /** The times in which the session was awake. They play one straight after another. */
  periods: Array<VideoPeriod>;
  /** The video is still growing. */
  recording: boolean;
  truncated: boolean;
  /** Why it was cut short. */
  warnings: Array<string>;
}

export interface ToolResult {
  /** True whenever the tool ran. `data.success` says whether its actions did. */
  success: boolean;
  data: Record<string, any>;
  credits_used: number;
  credits_remaining: number;
  /** In milliseconds. */
  processing_time: number;
  warnings: Array<string>;
}

export interface ErasedSession {
  success: boolean;
  message: string;
  /** False while some of its blobs, which nothing can read any more, wait for the background's sweep. */
  complete: boolean;
}

export interface Project {
  id: string;
  name: string;
  organisation_id: string;
  organisation: string;
  created_at: string;
  egress: Rules | null;
  record: boolean;
}

export interface ErasedProject {
  id: string;
  name: string;
  /** False while the last of its data is deleted in the background. */
  complete: boolean;
}

export interface EventTarget {
  role?: string | null;
  name?: string | null;
  tag?: string | null;
  /** CSS that finds it alone, within its frame. */
  selector?: string | null;
  /** Its place among the elements of the same role and name, from 0, if there are several. */
  nth?: number | null;
  /** CSS for each frame on the way to it, outermost first. */
  frames?: Array<string> | null;
}

export interface InputDetails {
  type: "click" | "type" | "press" | "select" | "check" | "upload" | "scroll" | "drag";
  /** What the field held afterwards, or the key that was pressed. A secret is left out. */
  value?: string | null;
  /** The options that were chosen, or the names of the files. */
  values?: Array<string> | null;
  secret?: boolean | null;
  checked?: boolean | null;
  button?: string | null;
  clickCount?: number | null;
  modifiers?: Array<string> | null;
  /** With `y`, where in its frame's viewport the pointer went down, or how far a scroll went. */
  x?: number | null;
  y?: number | null;
  /** Where a drag ended. */
  to?: EventTarget | null;
}

export interface RequestDetails {
  method: string;
  url: string;
  /** Chrome's name for the kind of resource, such as `Document` or `Fetch`. */
  type?: string | null;
  status?: number | null;
  statusText?: string | null;
  mimeType?: string | null;
  protocol?: string | null;
  /** Bytes received. */
  size?: number | null;
  fromCache?: boolean | null;
  /** Chrome's own error, such as `net::ERR_CONNECTION_REFUSED`. */
  failure?: string | null;
  /** Why the network policy refused it. */
  refusal?: string | null;
  requestHeaders?: Record<string, string> | null;
  responseHeaders?: Record<string, string> | null;
  requestBody?: string | null;
  responseBody?: string | null;
}

export interface ToolDetails {
  name: string;
  operation?: string | null;
  success: boolean;
  code?: string | null;
  /** A line for each action that was tried, with its outcome. */
  actions?: Array<string> | null;
}

export interface DialogDetails {
  type: string;
  message: string;
  accepted?: boolean | null;
  value?: string | null;
}

export interface TimelineEvent {
  /** As a cursor, it gives the events after this one. */
  id: string;
  time: string;
  kind: "navigation" | "tab" | "input" | "tool" | "console" | "exception" | "request" | "dialog" | "download" | "crash" | "limit" | "session" | "dropped";
  level: "debug" | "info" | "warning" | "error";
  /** What happened, in one line. The page may have written it. */
  text: string;
  /** Within its kind: a tab `opened` or `closed`, a session's new state, a console method, and so on. */
  type?: string | null;
  /** How long before `time` it began. */
  durationMs?: number | null;
  /** How many times it happened in a row, or how many events were dropped. */
  count?: number | null;
  actor?: "cdp" | "tools" | "computer" | "run" | "person" | "autofill" | null;
  tabId?: string | null;
  pageUrl?: string | null;
  /** Absent for the tab's own document. */
  source?: "frame" | "worker" | null;
  /** Where a navigation went, or the address of the download, frame, worker or script. */
  url?: string | null;
  stack?: string | null;
  target?: EventTarget | null;
  input?: InputDetails | null;
  request?: RequestDetails | null;
  tool?: ToolDetails | null;
  dialog?: DialogDetails | null;
}

export interface TimelinePage {
  /** Oldest first. */
  events: Array<TimelineEvent>;
  /** Gives what comes after this answer, now or later. */
  nextCursor?: string | null;
  /** More events that fit are there already. */
  hasMore: boolean;
  /** The session has ended. */
  ended: boolean;
  endReason?: "user_requested" | "timeout" | "inactivity_timeout" | "hibernation_expired" | "budget_exceeded" | "browser_crashed" | "node_lost" | null;
  /** How many of the oldest events made room for newer ones: `routine`, `pages`, `errors` or `actions`. */
  dropped: Record<string, number>;
  /** Why the answer is empty, or may be incomplete. */
  note?: string | null;
}

export interface Redaction {
  entities?: Array<"EMAIL" | "PHONE" | "FINANCIAL" | "SECRET">;
  replace_style?: "tag" | "mask" | "remove";
  mode?: "fast" | "model";
}

export interface Viewport {
  width?: number;
  height?: number;
}

export interface Described {
  role?: string | null;
  name?: string | null;
  text?: string | null;
}

export interface Target {
  role?: string | null;
  name?: string | null;
  text?: string | null;
  within?: string | Described | null;
}

export interface Wait {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  type: "wait";
  duration?: number | null;
  condition?: "visible" | "hidden" | "enabled" | "disabled" | "stable";
  text?: string | null;
}

export interface Position {
  x: number;
  y: number;
}

export interface Hover {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  position?: Position | null;
  x?: number | null;
  y?: number | null;
  type: "hover";
  force?: boolean;
}

export interface Click {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  position?: Position | null;
  x?: number | null;
  y?: number | null;
  type: "click";
  button?: "left" | "right" | "middle";
  clickCount?: number;
  delay?: number;
  force?: boolean;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
}

export interface Fill {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  type: "fill";
  text: string;
}

export interface Type {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  type: "type";
  text: string;
  delay?: number;
  clear?: boolean;
}

export interface Press {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "press";
  key: string;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
}

export interface Select {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "select";
  value?: string | null;
  values?: Array<string> | null;
}

export interface Scroll {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "scroll";
  direction?: "up" | "down" | "left" | "right";
  distance?: number;
  smooth?: boolean;
  toElement?: string | Target | null;
  x?: number | null;
  y?: number | null;
  at?: Position | null;
}

export interface Navigate {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "navigate";
  url: string;
  waitUntil?: "commit" | "domcontentloaded" | "load" | "networkidle";
}

export interface Back {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "back";
}

export interface Forward {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "forward";
}

export interface Reload {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "reload";
}

export interface Resize {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "resize";
  width: number;
  height: number;
}

export interface Screenshot {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "screenshot";
  fullPage?: boolean;
  format?: "png" | "jpeg";
  quality?: number;
  fit?: boolean;
  refs?: boolean;
}

export interface TakeSnapshot {
  interactiveOnly?: boolean;
  maxNodes?: number;
  query?: string | null;
  within?: string | null;
  cursor?: string | null;
  changes?: boolean;
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "snapshot";
}

export interface ReadValue {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "readValue";
}

export interface ReadTable {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "readTable";
  maxRows?: number;
  startRow?: number;
}

export interface ExecuteJavaScript {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "executeJavaScript";
  script: string;
  args?: Array<any>;
  returnResult?: boolean;
}

export interface AnswerDialog {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "dialog";
  accept?: boolean;
  text?: string | null;
}

export interface SwitchTab {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "tab";
  tab: string;
}

export interface ListTabs {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "tabs";
}

export interface CloseTab {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "closeTab";
  tab?: string | null;
}

export interface Upload {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  type: "upload";
  files: Array<string>;
}

export interface Drag {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  selector?: string | Target | null;
  role?: string | null;
  name?: string | null;
  within?: string | Described | null;
  text?: string | null;
  position?: Position | null;
  x?: number | null;
  y?: number | null;
  type: "drag";
  to?: string | Target | Position | null;
  by?: Position | null;
  delay?: number;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
}

export interface InlineFile {
  /** Its path among the session's files, such as cv.pdf or photos/a.png. */
  name: string;
  text?: string | null;
  base64?: string | null;
}

export interface BrowserSessionCall {
  respect_robots?: boolean;
  redact_pii?: boolean | Redaction;
  max_inline_chars?: number | null;
  operation: "open" | "snapshot" | "act" | "read" | "screenshot" | "close" | "list" | "handoff" | "wait_handoff" | "cancel_handoff" | "timeline" | "download";
  /** For all but open and list. */
  session_id?: string | null;
  /** open: the page to load. Optional with a name. */
  url?: string | null;
  /** open: a browser that outlives close, made if it is new. */
  name?: string | null;
  /** open: a saved login. */
  profile_id?: string | null;
  /** open: shared lets many sessions use that login. */
  profile_mode?: "default" | "shared";
  /** open: logins that placeholders may name. */
  credential_ids?: Array<string>;
  /** open: seconds that the session may live. */
  ttl?: number | null;
  /** open: seconds that it may go unused. */
  activity_ttl?: number | null;
  viewport?: Viewport | null;
  stealth?: boolean;
  /** open: keep a recording. The project sets the default. */
  record?: boolean | null;
  /** open: false keeps no timeline of the session. */
  timeline?: boolean | null;
  /** open: keep the bodies of requests in the timeline too. */
  timeline_bodies?: boolean;
  /** open: keep a video of what the browser shows. */
  video?: boolean;
  /** ms for each navigation and, if sent, each action. wait_handoff, download: ms to wait. */
  timeout?: number;
  /** open, act: answer a snapshot too, or its changes. It takes a snapshot's fields. */
  snapshot?: boolean | "changes";
  /** snapshot: false adds the page's text. */
  interactive_only?: boolean;
  max_nodes?: number;
  /** snapshot, timeline: only what has this text. */
  query?: string | null;
  /** snapshot: only what is inside this ref. */
  within?: string | null;
  /** snapshot, timeline: go on from an earlier one. */
  cursor?: string | null;
  /** snapshot: only what differs from the last one. */
  changes?: boolean;
  /** act: a selector is a ref such as @e1, or CSS. */
  actions?: Array<Wait | Hover | Click | Fill | Type | Press | Select | Scroll | Navigate | Back | Forward | Reload | Resize | Screenshot | TakeSnapshot | ReadValue | ReadTable | ExecuteJavaScript | AnswerDialog | SwitchTab | ListTabs | CloseTab | Upload | Drag>;
  continue_on_error?: boolean;
  /** act: stored first, for upload actions. */
  files?: Array<InlineFile>;
  /** download: a path or a download's ID. By default, the newest. */
  file?: string | null;
  /** read */
  formats?: Array<"markdown" | "html" | "text" | "json">;
  /** read */
  onlyMainContent?: boolean;
  full_page?: boolean;
  format?: "png" | "jpeg";
  quality?: number;
  /** screenshot: draw the refs on it. */
  refs?: boolean;
  /** screenshot: shrink it to what models take. */
  fit?: boolean;
  /** screenshot: only this element. */
  selector?: string | null;
  /** handoff: what the person should do. */
  reason?: string | null;
  /** handoff: seconds that they have. */
  expires_in?: number | null;
  /** timeline: the events of this level and above. */
  level?: "debug" | "info" | "warning" | "error" | null;
  /** timeline: the events of these kinds. */
  kinds?: Array<"navigation" | "tab" | "input" | "tool" | "console" | "exception" | "request" | "dialog" | "download" | "crash" | "limit" | "session" | "dropped">;
}

export interface Extraction {
  selectors?: Record<string, string>;
  includeMetadata?: boolean;
  includeLinks?: boolean;
  includeImages?: boolean;
}

export interface FormField {
  selector: string;
  value?: string | boolean;
  type?: "text" | "select" | "checkbox" | "radio" | "file";
  waitAfter?: number;
}

export interface Form {
  fields?: Array<FormField>;
  submitSelector?: string | null;
  waitAfterSubmit?: number;
}

export interface ProxyRotation {
  enabled?: boolean;
  proxies?: Array<string>;
  rotationInterval?: number | null;
}

export interface BrowserOptions {
  headless?: boolean;
  userAgent?: string | null;
  viewportWidth?: number;
  viewportHeight?: number;
  timeout?: number;
  stealth?: boolean;
  consent?: "off" | "reject" | "accept";
  proxyRotation?: ProxyRotation | null;
}

export interface ScrapeWithActionsCall {
  respect_robots?: boolean;
  redact_pii?: boolean | Redaction;
  max_inline_chars?: number | null;
  url: string;
  actions: Array<Wait | Hover | Click | Fill | Type | Press | Select | Scroll | Navigate | Back | Forward | Reload | Resize | Screenshot | TakeSnapshot | ReadValue | ReadTable | ExecuteJavaScript | AnswerDialog | SwitchTab | ListTabs | CloseTab | Upload | Drag>;
  formats?: Array<"markdown" | "html" | "text" | "json">;
  continueOnActionError?: boolean;
  /** Times to replay a failed chain from the start. */
  maxRetries?: number;
  screenshotOnError?: boolean;
  captureIntermediateStates?: boolean;
  extractionOptions?: Extraction;
  formAutoFill?: Form | null;
  browserOptions?: BrowserOptions;
}

export interface QueryFormat {
  type: "highlights" | "question";
  query?: string | null;
  question?: string | null;
  max_highlights?: number;
  mode?: "extractive" | "model";
}

export interface Awaited {
  text?: string | null;
  selector?: string | null;
}

export interface ScrapeCall {
  respect_robots?: boolean;
  redact_pii?: boolean | Redaction;
  max_inline_chars?: number | null;
  url: string;
  formats?: Array<"markdown" | "html" | "rawHtml" | "text" | "links" | "metadata" | "screenshot" | "json-schema" | QueryFormat>;
  onlyMainContent?: boolean;
  /** Text or a CSS selector that must be visible before the page is read. */
  wait_for?: string | Awaited | null;
  escalate?: boolean;
  escalate_engine?: "playwright" | "camoufox";
}

export interface ReadResultCall {
  /** A result_handle. */
  handle: string;
  operation: "slice" | "search" | "lines" | "json_path";
  /** The first character or line; search: where to begin. */
  offset?: number;
  /** Characters (10,000) or lines (200). */
  length?: number | null;
  /** search: literal text, in any case. */
  query?: string | null;
  max_matches?: number;
  /** json_path: like formats.links[0].href. */
  path?: string | null;
  max_inline_chars?: number | null;
}

export interface RunOptions {
  /** The identity to work as. If a browser holds the profile, the run works in that browser. */
  profile_id?: string | null;
  /** `shared` gives the run a browser of its own, which shares the profile with others. */
  profile_mode?: "default" | "shared";
  /** A session to work in. By default the run gets a browser of its own. */
  browser_id?: string | null;
  /** Logins that the agent may type without seeing them. */
  credential_ids?: Array<string> | null;
  /** An ended run, whose identity, browser, credentials and outcome this one takes over. */
  continue_from?: string | null;
  /** A JSON Schema that the result must fit. Without one, the result is text. */
  output_schema?: Record<string, any> | null;
  max_steps?: number | null;
  /** In seconds, not counting time spent waiting for a person. */
  timeout?: number | null;
  /** Keep a recording of the run's browser. By default, as the project has chosen. */
  record?: boolean | null;
  /** False keeps no timeline of the run's browser. */
  timeline?: boolean | null;
  /** Keep the bodies of requests and responses in the timeline too. */
  timeline_bodies?: boolean;
  /** Keep a video of what the browser shows. */
  video?: boolean;
  /** False lets the agent visit pages that robots.txt disallows. */
  respect_robots?: boolean;
}
