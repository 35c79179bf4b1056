// Timelines: what happened in a session.
import { type Link, pause, segment } from "./link.js";
import type * as Api from "./types.js";

const PAGE = 1000;
const WAIT_SECONDS = 20;
const PAUSE_SECONDS = 0.5;

const pathOf = (sessionId: string) => `/v1/sessions/${segment(sessionId)}/timeline`;

export interface TimelineFilter {
  kind?: Api.TimelineEvent["kind"] | Array<Api.TimelineEvent["kind"]>;
  /** This level and those above it. */
  level?: Api.TimelineEvent["level"];
  since?: Date;
  until?: Date;
  text?: string;
  /** An event's `id`, to get those after it. */
  cursor?: string;
  /** Go on until the session ends. */
  follow?: boolean;
}

/** `sessionId` is also a browser's `id`, and a run's `browser_id`. */
export class Timelines {
  constructor(private readonly link: Link) {}

  /** Oldest first. */
  async *events(sessionId: string, filter: TimelineFilter = {}): AsyncGenerator<Api.TimelineEvent> {
    const { kind = [], level, since, until, text, follow } = filter;
    const query = {
      kind: [kind].flat().join() || undefined,
      level,
      since: since?.toISOString(),
      until: until?.toISOString(),
      text,
      limit: PAGE,
      wait: follow ? Math.min(this.link.timeout / 2, WAIT_SECONDS) : 0,
    };
    for (let cursor: string | null | undefined = filter.cursor; ; ) {
      const page: Api.TimelinePage = await this.link.call("GET", pathOf(sessionId), undefined, { ...query, cursor });
      yield* page.events;
      cursor = page.nextCursor;
      if (page.hasMore) continue;
      if (page.ended || !follow) return;
      await pause(PAUSE_SECONDS); // Or a page that never rests would use up the key's rate limit.
    }
  }

  export(sessionId: string, format: "har" | "markdown" | "playwright-python" | "playwright-typescript"): Promise<string> {
    return this.link.text(`${pathOf(sessionId)}/export`, { format });
  }
}
