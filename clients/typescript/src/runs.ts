// Runs, in which the agent carries out a task.
import { ApiError, type Link, pause, segment } from "./link.js";
import type * as Api from "./types.js";

const ENDED = ["completed", "failed", "cancelled"];
const RECONNECT_PAUSES = [0.1, 0.5, 1, 2, 4, 8];
const pathOf = (runId: string) => `/v1/runs/${segment(runId)}`;

export interface WaitOptions {
  onStep?: (step: Api.RunStep) => unknown;
  onHandoff?: (handoff: Api.RunHandoff) => unknown;
  /** Stops the waiting, but not the run. */
  signal?: AbortSignal;
}

export class Runs {
  constructor(private readonly link: Link) {}

  /** Resolves at once, while the run goes on. */
  async create(task: string, options: Api.RunOptions = {}): Promise<Api.Run> {
    return this.link.call("POST", "/v1/runs", { ...options, task });
  }

  async get(runId: string): Promise<Api.Run> {
    return this.link.call("GET", pathOf(runId));
  }

  /** Newest first. */
  list({ pageSize }: { pageSize?: number } = {}): AsyncGenerator<Api.Run> {
    return this.link.every("/v1/runs", { limit: pageSize });
  }

  async cancel(runId: string): Promise<Api.Run> {
    return this.link.call("POST", `${pathOf(runId)}/cancel`);
  }

  /** Starts an ended run's task afresh, and resolves at once with the new run. */
  async retry(runId: string, limits: Api.RunAgain = {}): Promise<Api.Run> {
    return this.link.call("POST", `${pathOf(runId)}/retry`, limits);
  }

  /** Takes up an ended run's task in the same browser, and resolves at once with the new run. */
  async continue(runId: string, limits: Api.RunAgain = {}): Promise<Api.Run> {
    return this.link.call("POST", `${pathOf(runId)}/continue`, limits);
  }

  async steps(runId: string): Promise<Api.RunStep[]> {
    return (await this.link.call<{ data: Api.RunStep[] }>("GET", `${pathOf(runId)}/steps`)).data;
  }

  /** Follows a run from its first step to its end. Each step and each handoff is told once. */
  async wait(runId: string, { onStep, onHandoff, signal }: WaitOptions = {}): Promise<Api.Run> {
    let lastStep = 0;
    let lastHandoff = "null";
    for await (const { kind, data } of this.#events(runId, signal)) {
      if (kind === "step" && data.number > lastStep) {
        lastStep = data.number;
        await onStep?.(data);
      } else if (kind === "run" && ENDED.includes(data.status)) {
        return data;
      } else if (kind === "run" && JSON.stringify(data.handoff) !== lastHandoff) {
        lastHandoff = JSON.stringify(data.handoff);
        if (data.handoff) await onHandoff?.(data.handoff);
      }
    }
    throw new ApiError(`${this.link.url} no longer answers about the run ${runId}, which may still be going.`);
  }

  /** A stream that breaks is opened again, and then repeats its steps. */
  async *#events(runId: string, signal?: AbortSignal) {
    for (let failures = 0; ; await pause(RECONNECT_PAUSES[failures++])) {
      try {
        for await (const event of this.link.events(`${pathOf(runId)}/events`, signal)) {
          failures = 0;
          yield event;
        }
      } catch (error) {
        signal?.throwIfAborted();
        if (!(error instanceof ApiError) || (error.status && error.status < 500 && error.status !== 429)) throw error;
      }
      if (failures === RECONNECT_PAUSES.length) return;
    }
  }
}
