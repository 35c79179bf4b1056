// A client for Tabyard. It needs only fetch.
import { Browsers, Tools } from "./browsers.js";
import { Credentials, Profiles } from "./identities.js";
import { type ClientOptions, Link, type Query } from "./link.js";
import { Projects } from "./projects.js";
import { Runs, type WaitOptions } from "./runs.js";
import { Timelines } from "./timelines.js";
import type { Run, RunOptions } from "./types.js";

export { Browser, type BrowserFilter, type StopOptions, type ToolOptions } from "./browsers.js";
export { ApiError, type ClientOptions } from "./link.js";
export type { WaitOptions } from "./runs.js";
export type { TimelineFilter } from "./timelines.js";
export type * from "./types.js";

export class Tabyard {
  readonly browsers: Browsers;
  readonly profiles: Profiles;
  readonly credentials: Credentials;
  readonly projects: Projects;
  readonly tools: Tools;
  readonly runs: Runs;
  readonly timelines: Timelines;
  readonly #link: Link;

  constructor(options: ClientOptions = {}) {
    this.#link = new Link(options);
    this.browsers = new Browsers(this.#link);
    this.profiles = new Profiles(this.#link);
    this.credentials = new Credentials(this.#link);
    this.projects = new Projects(this.#link);
    this.tools = new Tools(this.#link);
    this.runs = new Runs(this.#link);
    this.timelines = new Timelines(this.#link);
  }

  /** Has the agent carry out a task, and gives the run once it has ended, however it ended. */
  async run(task: string, { onStep, onHandoff, signal, ...options }: RunOptions & WaitOptions = {}): Promise<Run> {
    signal?.throwIfAborted();
    const started = await this.runs.create(task, options);
    return this.runs.wait(started.id, { onStep, onHandoff, signal });
  }

  /** Calls any JSON route, such as one that has no method here. */
  async request<T = any>(method: string, path: string, { body, query }: { body?: object; query?: Query } = {}): Promise<T> {
    if (!path.startsWith("/")) throw new TypeError("path must begin with a slash, like /v1/sessions.");
    return this.#link.call(method, path, body, query);
  }
}
