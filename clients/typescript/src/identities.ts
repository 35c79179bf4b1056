// Profiles and credentials.
import { type Link, segment } from "./link.js";
import type * as Api from "./types.js";

const pathOf = (profileId: string) => `/v1/profiles/${segment(profileId)}`;

/** A change names the `revision` that it builds on. Where that is left out, the current one is read. */
export interface AtRevision {
  revision?: number;
}

export class Profiles {
  constructor(private readonly link: Link) {}

  async create(profile: Api.NewProfile): Promise<Api.Profile> {
    return this.link.call("POST", "/v1/profiles", profile);
  }

  async get(profileId: string): Promise<Api.Profile> {
    return this.link.call("GET", pathOf(profileId));
  }

  async list(): Promise<Api.Profile[]> {
    return (await this.link.call<{ profiles: Api.Profile[] }>("GET", "/v1/profiles")).profiles;
  }

  async update(profileId: string, changes: Api.ProfileChanges): Promise<Api.Profile> {
    return this.link.call("PATCH", pathOf(profileId), changes);
  }

  /** Replaces what is saved with a Playwright storage state. */
  importState(profileId: string, body: AtRevision & Pick<Api.ProfileImport, "state">): Promise<Api.Profile> {
    return this.#change("POST", profileId, "/import", body);
  }

  /** Captures the login from the browser that holds the profile, which goes on running. */
  save(profileId: string, body: AtRevision & { browser_id: string }): Promise<Api.Profile> {
    return this.#change("POST", profileId, "/save", body);
  }

  /** Widens a site profile's scope, even while browsers use it. */
  async addOrigins(profileId: string, origins: string[]): Promise<Api.Profile> {
    return this.link.call("POST", `${pathOf(profileId)}/origins`, { origins });
  }

  /** Those that use the profile. */
  async sessions(profileId: string): Promise<Api.ProfileSession[]> {
    return (await this.link.call<Api.ProfileSessionList>("GET", `${pathOf(profileId)}/sessions`)).sessions;
  }

  /** The states that it had before, newest first. */
  async versions(profileId: string): Promise<Api.ProfileVersion[]> {
    return (await this.link.call<Api.ProfileVersionList>("GET", `${pathOf(profileId)}/versions`)).versions;
  }

  /** Goes back to a version, in the browsers that share the profile too. Any revision will do by default. */
  async restore(profileId: string, number: number, body: AtRevision = {}): Promise<Api.Profile> {
    return this.link.call("POST", `${pathOf(profileId)}/versions/${number}/restore`, body);
  }

  async delete(profileId: string, body: AtRevision = {}): Promise<void> {
    await this.#change("DELETE", profileId, "", body);
  }

  async #change(method: string, profileId: string, action: string, body: AtRevision): Promise<Api.Profile> {
    const revision = body.revision ?? (await this.get(profileId)).revision;
    return this.link.call(method, pathOf(profileId) + action, { ...body, revision });
  }
}

/** No call gives a password or a TOTP secret back. */
export class Credentials {
  constructor(private readonly link: Link) {}

  async create(credential: Api.NewCredential): Promise<Api.Credential> {
    return this.link.call("POST", "/v1/credentials", credential);
  }

  async get(credentialId: string): Promise<Api.Credential> {
    return this.link.call("GET", `/v1/credentials/${segment(credentialId)}`);
  }

  async list(filter: { namespace?: string; origin?: string } = {}): Promise<Api.Credential[]> {
    return (await this.link.call<{ credentials: Api.Credential[] }>("GET", "/v1/credentials", undefined, filter)).credentials;
  }

  async update(credentialId: string, changes: Api.CredentialChanges): Promise<Api.Credential> {
    return this.link.call("PATCH", `/v1/credentials/${segment(credentialId)}`, changes);
  }

  async delete(credentialId: string): Promise<void> {
    await this.link.call("DELETE", `/v1/credentials/${segment(credentialId)}`);
  }

  /** The `text` of a `type` action, for which the server types the value. */
  placeholder(credentialId: string, field: "password" | "totp" = "password"): string {
    return `{{credential:${credentialId}:${field}}}`;
  }
}
