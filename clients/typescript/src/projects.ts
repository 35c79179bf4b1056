// Projects, which only an operator's key may make, rename and erase.

import { type Link, segment } from "./link.js";
import type * as Api from "./types.js";

const pathOf = (project: string) => `/v1/admin/projects/${segment(project)}`;

/** `project` is an ID or a name. */
export class Projects {
  constructor(private readonly link: Link) {}

  async create(name: string, { organisation }: { organisation?: string } = {}): Promise<Api.Project> {
    return this.link.call("POST", "/v1/admin/projects", { name, organisation });
  }

  async rename(project: string, name: string): Promise<Api.Project> {
    return this.link.call("PATCH", pathOf(project), { name });
  }

  /** Deletes everything in it. Without `release`, all of its sessions must have ended. */
  async erase(project: string, { release = false }: { release?: boolean } = {}): Promise<Api.ErasedProject> {
    return this.link.call("DELETE", pathOf(project), undefined, { release: String(release) });
  }
}
