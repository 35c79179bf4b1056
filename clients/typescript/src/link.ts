// Sending requests, and reading streams of events.

export interface ClientOptions {
  /** By default, TABYARD_API_KEY. */
  apiKey?: string;
  /** By default TABYARD_URL, or else http://127.0.0.1:7420. */
  baseUrl?: string;
  /** The project that the operator's key acts in. */
  project?: string;
  /** Seconds that a request, or a silence in a stream, may last. By default, 300. */
  timeout?: number;
  /** How often to repeat a refusal that the server marks as passing. By default, 2. */
  maxRetries?: number;
}

export type Query = Record<string, string | number | null | undefined>;

const LONGEST_PAUSE = 60;

/** A call that failed. It has no `status` if nothing answered, and no `code` unless Tabyard did. */
export class ApiError extends Error {
  override name = "ApiError";
  declare status?: number;
  declare code?: string;
  declare param?: string;
  declare retryAfter?: number;

  constructor(message: string, details: Partial<Pick<ApiError, "status" | "code" | "param" | "retryAfter">> = {}) {
    super(message);
    Object.assign(this, details);
  }
}

export const pause = (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** An ID or a name as one part of a path, so that it cannot lead to another route. */
export function segment(id: string): string {
  if (!id || id === "." || id === "..") throw new TypeError(`${JSON.stringify(id)} is not an ID or a name.`);
  return encodeURIComponent(id);
}

export class Link {
  readonly url: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutMs: number;
  readonly #maxRetries: number;

  constructor({ apiKey, baseUrl, project, timeout = 300, maxRetries = 2 }: ClientOptions) {
    const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env ?? {};
    const key = (apiKey ?? env.TABYARD_API_KEY ?? "").trim();
    if (!key) throw new TypeError("Pass apiKey, or set TABYARD_API_KEY.");
    // fetch would quote the key in its own complaint.
    if (/[^ -~]/.test(key)) throw new TypeError("The API key holds a character that no key has. Copy it again.");
    this.url = (baseUrl || env.TABYARD_URL || "http://127.0.0.1:7420").trim().replace(/\/+$/, "");
    if (!/^https?:\/\/[^\s?#@]+$/i.test(this.url)) {
      throw new TypeError("baseUrl must be an http or https address with no query or password.");
    }
    this.#headers = { authorization: `Bearer ${key}`, ...(project !== undefined && { "tabyard-project": project }) };
    this.#timeoutMs = timeout * 1000;
    this.#maxRetries = maxRetries;
  }

  /** In seconds. */
  get timeout(): number {
    return this.#timeoutMs / 1000;
  }

  call<T>(method: string, path: string, body?: object, query: Query = {}, idempotencyKey?: string): Promise<T> {
    return this.#request("json", method, path, body, query, idempotencyKey);
  }

  text(path: string, query: Query): Promise<string> {
    return this.#request("text", "GET", path, undefined, query);
  }

  /** A request that got no answer may have been carried out, so it is repeated only with a key. */
  async #request(as: "json" | "text", method: string, path: string, body: object | undefined, query: Query, idempotencyKey?: string): Promise<any> {
    const given = Object.entries(query).filter(([, value]) => value != null);
    const search = given.length ? `?${new URLSearchParams(given as string[][])}` : "";
    const json = body && JSON.stringify(body);
    for (let attempt = 0; ; attempt++) {
      let response: Response, answer: any;
      try {
        response = await this.#send(method, path + search, AbortSignal.timeout(this.#timeoutMs), json, idempotencyKey);
        if (response.status === 204) return {};
        if (response.ok && as === "text") return await response.text().catch(this.#silence);
        answer = await this.#read(response);
      } catch (silence) {
        if (idempotencyKey === undefined || attempt >= this.#maxRetries) throw silence;
        await pause(Math.min(0.5 * 2 ** attempt, LONGEST_PAUSE));
        continue;
      }
      if (response.ok && answer) return answer;
      const error = this.#refusal(response, answer);
      const seconds = error.retryAfter ?? 0.5 * 2 ** attempt;
      const passing = response.headers.get("x-should-retry") === "true" && seconds <= LONGEST_PAUSE;
      if (!passing || attempt >= this.#maxRetries) throw error;
      await pause(seconds);
    }
  }

  /** The items of a list, whose pages are fetched as they are reached. */
  async *every<T>(path: string, query: Query): AsyncGenerator<T> {
    let cursor: string | null = null;
    do {
      const page: { data: T[]; next_cursor: string | null } = await this.call("GET", path, undefined, { ...query, cursor });
      yield* page.data;
      cursor = page.next_cursor;
    } while (cursor);
  }

  async *events(path: string, signal?: AbortSignal): AsyncGenerator<{ kind: string; data: any }> {
    const hangUp = new AbortController();
    const unlessSilent = <T>(work: Promise<T>) => {
      const timer = setTimeout(() => hangUp.abort(), this.#timeoutMs);
      return work.finally(() => clearTimeout(timer));
    };
    try {
      const response = await unlessSilent(this.#send("GET", path, AbortSignal.any([hangUp.signal, signal ?? hangUp.signal])));
      if (!response.ok || !response.body) throw this.#refusal(response, await unlessSilent(this.#read(response)));
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ; ) {
        const { done, value } = await unlessSilent(reader.read().catch(this.#silence));
        if (done) return;
        const blocks = (rest + value).split(/\r?\n\r?\n/);
        rest = blocks.pop()!;
        for (const lines of blocks.map((block) => block.split(/\r?\n/))) {
          const field = (name: string) =>
            lines.flatMap((line) => (line.startsWith(name) ? line.slice(name.length).trim() : [])).join("\n");
          if (field("data:")) yield { kind: field("event:"), data: JSON.parse(field("data:")) };
        }
      }
    } finally {
      hangUp.abort();
    }
  }

  #send(method: string, path: string, signal: AbortSignal, body?: string, key?: string): Promise<Response> {
    const headers = {
      ...this.#headers,
      ...(body && { "content-type": "application/json" }),
      ...(key !== undefined && { "idempotency-key": key }),
    };
    // Following a redirect would hand the body to an address that the caller did not choose.
    return fetch(this.url + path, { method, headers, body, signal, redirect: "manual" }).catch(this.#silence);
  }

  async #read(response: Response): Promise<any> {
    const text = await response.text().catch(this.#silence);
    try {
      return JSON.parse(text);
    } catch {
      return null;
    }
  }

  #silence = (error: Error): never => {
    throw new ApiError(`No answer from ${this.url} (${(error.cause as Error)?.message || error.message}).`);
  };

  #refusal({ status, headers }: Response, answer: any): ApiError {
    const problem = typeof answer?.error === "object" ? answer.error : answer; // The agent tools nest theirs.
    if (!problem?.code) return new ApiError(`${this.url} answered with ${status}, and not as Tabyard does.`, { status });
    return new ApiError(problem.message, {
      status,
      code: problem.code,
      param: problem.param ?? problem.details?.[0]?.path,
      retryAfter: Number(headers.get("retry-after")) || undefined,
    });
  }
}
