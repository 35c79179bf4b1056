// scripts/clients writes this file from the OpenAPI document.

export interface RulesBody {
  /** If it has any rule, everything else is closed. */
  allow?: Array<string>;
  deny?: Array<string>;
}

export interface ProxyBody {
  /** Like http://user:password@host:port. */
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
  /** Those that a `type` action's placeholders may name. A browser that exists gains them. */
  credential_ids?: Array<string>;
  dimensions?: DimensionsBody | null;
  locale?: string | null;
  timezone?: string | null;
  user_agent?: string | null;
  on_crash?: "end" | "recover";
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
  /** Accepted, and left out with a warning. */
  indexedDB?: Array<any>;
  /** Accepted, and left out with a warning. */
  opfs?: Array<any>;
}

export interface StorageState {
  /** Each has name, value, domain, path, expires, httpOnly, secure, sameSite and perhaps partitionKey. */
  cookies?: Array<Record<string, any>>;
  origins?: Array<StoredOrigin>;
  /** Passkeys. Accepted, and left out with a warning. */
  credentials?: Array<any>;
}

export interface ProfileImport {
  revision: number;
  state: StorageState;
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
  profile_sync: "pending" | "saved" | "failed" | null;
  credential_ids: Array<string>;
  usage: Usage;
  created_at: string;
  last_active_at: string;
  /** When it last went back to a checkpoint, after a crash. */
  recovered_at: string | null;
  /** What its last save left out. */
  warnings: Array<string>;
  end_reason: "user_requested" | "timeout" | "inactivity_timeout" | "hibernation_expired" | "browser_crashed" | "node_lost" | null;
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
  /** What an import left out. Only the import's own answer has any. */
  warnings: Array<string>;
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
  task: string;
  browser_id: string;
  profile_id: string | null;
  credential_ids: Array<string>;
  continue_from: string | null;
  /** Text, or a value that fits `output_schema`. Null unless the run is completed. */
  result: any;
  end_reason: "finished" | "cancelled" | "gave_up" | "max_steps" | "timeout" | "handoff_expired" | "model_error" | "browser_ended" | "key_revoked" | "interrupted" | "internal_error" | null;
  error: string | null;
  /** What a waiting run needs of a person. Its `url` is null without the `url` scope. */
  handoff: RunHandoff | null;
  step_count: number;
  usage: RunUsage;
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

export interface Redaction {
  entities?: Array<"EMAIL" | "PHONE" | "FINANCIAL" | "SECRET">;
  replace_style?: "tag" | "mask" | "remove";
  mode?: "fast" | "model";
}

export interface Viewport {
  width?: number;
  height?: number;
}

export interface Wait {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "wait";
  duration?: number | null;
  selector?: string | null;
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
  type: "hover";
  selector: string;
  force?: boolean;
  position?: Position | null;
}

export interface Click {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "click";
  selector: string;
  button?: "left" | "right" | "middle";
  clickCount?: number;
  delay?: number;
  force?: boolean;
  position?: Position | null;
}

export interface Type {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "type";
  selector: string;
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
  type: "press";
  key: string;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
  selector?: string | null;
}

export interface Select {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "select";
  selector: string;
  value?: string | null;
  values?: Array<string> | null;
}

export interface Scroll {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "scroll";
  direction?: "up" | "down" | "left" | "right";
  distance?: number;
  smooth?: boolean;
  selector?: string | null;
  toElement?: string | null;
  x?: number | null;
  y?: number | null;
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

export interface Screenshot {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "screenshot";
  selector?: string | null;
  fullPage?: boolean;
  format?: "png" | "jpeg";
  quality?: number;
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

export interface Upload {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "upload";
  files: Array<string>;
  selector?: string | null;
}

export interface Drag {
  timeout?: number | null;
  description?: string | null;
  continueOnError?: boolean;
  retries?: number;
  captureAfter?: boolean;
  type: "drag";
  selector: string;
  to?: string | null;
  by?: Position | null;
}

export interface BrowserSessionCall {
  respect_robots?: boolean;
  redact_pii?: boolean | Redaction;
  max_inline_chars?: number | null;
  operation: "open" | "snapshot" | "act" | "read" | "screenshot" | "close" | "list" | "handoff" | "wait_handoff" | "cancel_handoff";
  /** For all but open and list. */
  session_id?: string | null;
  /** open: the page to load. Optional with a name. */
  url?: string | null;
  /** open: a browser that outlives close, made if it is new. */
  name?: string | null;
  /** open: a saved login. */
  profile_id?: string | null;
  /** open: logins that placeholders may name. */
  credential_ids?: Array<string>;
  /** open: seconds that the session may live. */
  ttl?: number | null;
  /** open: seconds that it may go unused. */
  activity_ttl?: number | null;
  viewport?: Viewport | null;
  stealth?: boolean;
  /** ms for each navigation and, if it is sent, each action. wait_handoff: ms to wait. */
  timeout?: number;
  /** snapshot: false adds the page's text. */
  interactive_only?: boolean;
  max_nodes?: number;
  /** snapshot: only nodes with this text. */
  query?: string | null;
  /** snapshot: only what is inside this ref. */
  within?: string | null;
  /** snapshot: go on from a truncated one. */
  cursor?: string | null;
  /** snapshot: only what differs from the last one. */
  changes?: boolean;
  /** act: a selector is a ref such as @e1, or CSS. */
  actions?: Array<Wait | Hover | Click | Type | Press | Select | Scroll | Navigate | Back | Screenshot | TakeSnapshot | ExecuteJavaScript | AnswerDialog | SwitchTab | Upload | Drag>;
  continue_on_error?: boolean;
  /** read */
  formats?: Array<"markdown" | "html" | "text" | "json">;
  /** read */
  onlyMainContent?: boolean;
  full_page?: boolean;
  format?: "png" | "jpeg";
  quality?: number;
  /** screenshot: only this element. */
  selector?: string | null;
  /** handoff: what the person should do. */
  reason?: string | null;
  /** handoff: seconds that they have. */
  expires_in?: number | null;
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
  actions: Array<Wait | Hover | Click | Type | Press | Select | Scroll | Navigate | Back | Screenshot | TakeSnapshot | ExecuteJavaScript | AnswerDialog | SwitchTab | Upload | Drag>;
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

export interface ScrapeCall {
  respect_robots?: boolean;
  redact_pii?: boolean | Redaction;
  max_inline_chars?: number | null;
  url: string;
  formats?: Array<"markdown" | "html" | "rawHtml" | "text" | "links" | "metadata" | "screenshot" | "json-schema" | QueryFormat>;
  onlyMainContent?: boolean;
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
}
