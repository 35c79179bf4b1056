// Browsers, and the tools that look at and act on pages.
import { ApiError, type Link, type Query, segment } from "./link.js";
import type * as Api from "./types.js";

export interface StopOptions {
  /** False skips the last save of the browser's profile. */
  save_profile?: boolean;
}

const saving = (options: StopOptions) => (options.save_profile === false ? "?save_profile=false" : "");
const pathOf = (browser: string) => `/v1/browsers/${segment(browser)}`;

export interface Browser extends Api.BrowserInfo {}

/** The server's last answer about a browser, which each method renews. */
export class Browser {
  readonly #link: Link;

  constructor(link: Link, answer: Api.BrowserInfo) {
    this.#link = link;
    Object.assign(this, answer);
  }

  /** Resolves once the browser is awake, waking it if need be. One that has ended is an error. */
  async ready(): Promise<this> {
    const { state, end_reason } = await this.refresh();
    if (state === "awake") return this;
    if (state === "stopped" || state === "failed") {
      throw new ApiError(`The browser has ended (${end_reason}).`, { code: "session_ended" });
    }
    await this.#link.call("POST", `/v1/sessions/${this.id}/resume`);
    return this.refresh();
  }

  refresh(): Promise<this> {
    return this.#renew("GET");
  }

  sleep(): Promise<this> {
    return this.#renew("POST", "/sleep");
  }

  rotateUrl(): Promise<this> {
    return this.#renew("POST", "/rotate-url");
  }

  stop(options: StopOptions = {}): Promise<this> {
    return this.#renew("DELETE", saving(options));
  }

  async #renew(method: string, action = ""): Promise<this> {
    return Object.assign(this, await this.#link.call<Api.BrowserInfo>(method, pathOf(this.id) + action));
  }
}

export interface BrowserFilter {
  state?: Api.BrowserInfo["state"];
  name?: string;
  metadata?: Record<string, string>;
  pageSize?: number;
}

/** `browser` is an ID or a name. */
export class Browsers {
  constructor(private readonly link: Link) {}

  /** Starts a browser, or wakes the one of that name. */
  async create(options: Api.NewBrowser = {}): Promise<Browser> {
    return new Browser(this.link, await this.link.call("POST", "/v1/browsers", options));
  }

  async get(browser: string): Promise<Browser> {
    return new Browser(this.link, await this.link.call("GET", pathOf(browser)));
  }

  async update(browser: string, changes: Api.BrowserChanges): Promise<Browser> {
    return new Browser(this.link, await this.link.call("PATCH", pathOf(browser), changes));
  }

  async stop(browser: string, options: StopOptions = {}): Promise<Browser> {
    return new Browser(this.link, await this.link.call("DELETE", pathOf(browser) + saving(options)));
  }

  /** Deletes an ended session with all that it left. It has no name by then, so give its ID. */
  async erase(sessionId: string): Promise<Api.ErasedSession> {
    return this.link.call("DELETE", `/v1/sessions/${segment(sessionId)}`);
  }

  /** For a browser that was made with `video`. Its `url` is the MP4, and needs no key. */
  async video(browser: string): Promise<Api.VideoDetails> {
    return this.link.call("GET", `/v1/sessions/${(await this.get(browser)).id}/video-details`);
  }

  /** Newest first. By default, all that have not ended. */
  async *list({ state, name, metadata = {}, pageSize }: BrowserFilter = {}): AsyncGenerator<Browser> {
    const query: Query = { state, name, limit: pageSize };
    for (const [key, value] of Object.entries(metadata)) query[`metadata[${key}]`] = value;
    for await (const answer of this.link.every<Api.BrowserInfo>("/v1/browsers", query)) yield new Browser(this.link, answer);
  }
}

export interface ToolOptions {
  /** With a key the server acts at most once, so a call that got no answer is sent again. */
  idempotencyKey?: string;
}

/** An action that fails is no error: the result's `data` has `success: false` and a fresh snapshot. */
export class Tools {
  constructor(private readonly link: Link) {}

  async call(tool: string, body: object, { idempotencyKey }: ToolOptions = {}): Promise<Api.ToolResult> {
    return this.link.call("POST", `/api/v1/tools/${segment(tool)}`, body, {}, idempotencyKey);
  }

  browserSession(body: Api.BrowserSessionCall, options?: ToolOptions): Promise<Api.ToolResult> {
    return this.call("browser_session", body, options);
  }

  scrape(body: Api.ScrapeCall, options?: ToolOptions): Promise<Api.ToolResult> {
    return this.call("scrape", body, options);
  }

  scrapeWithActions(body: Api.ScrapeWithActionsCall, options?: ToolOptions): Promise<Api.ToolResult> {
    return this.call("scrape_with_actions", body, options);
  }

  readResult(body: Api.ReadResultCall, options?: ToolOptions): Promise<Api.ToolResult> {
    return this.call("read_result", body, options);
  }
}
